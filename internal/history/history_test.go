package history

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func keepAll() Trim { return TrimTo(state.Filter{}, state.Filter{}) }

// busyNode has 8 ranks with 4 workers each, and noise in every figure.
type busyNode struct {
	*sim.Node
	job   sim.Job
	noise *rand.Rand
}

func newBusyNode(name string) *busyNode {
	n := &busyNode{Node: sim.NewNode(name, midnight, 8, sim.H100()), noise: rand.New(rand.NewPCG(1, 2))}
	n.job = n.Torchrun(sim.Launch{Ranks: 8})
	for _, pid := range n.job.Ranks {
		n.Loaders(pid, 4)
	}
	return n
}

func (n *busyNode) at(second int) *busyNode {
	n.Now = midnight.Add(time.Duration(second) * time.Second)
	for gpu, pid := range n.job.Ranks {
		n.Hold(pid, gpu, 41000+2*n.noise.IntN(60))
		n.Work(gpu, 88+n.noise.IntN(13), 560)
		n.GPUs[gpu].PowerMilliW = opt.Of(560_000 + n.noise.IntN(120_000))
	}
	for i := range n.Processes {
		if p := &n.Processes[i]; second%5 == 0 || slices.Contains(n.job.Ranks, p.PID) {
			p.Usage.CPUMillis += int64(10 * n.noise.IntN(100))
			p.Usage.RSSBytes += int64(4096 * (n.noise.IntN(21) - 10))
		}
	}
	return n
}

// testWriter records without the goroutine, so that no look is dropped however fast they come.
type testWriter struct {
	testing.TB
	*Recorder
	tracker *ddp.Tracker
}

func newWriter(t testing.TB, f Folder, id string) testWriter {
	t.Helper()
	return testWriter{t, &Recorder{folder: f, writer: id, open: map[string]*openFile{}}, ddp.NewTracker()}
}

func (w testWriter) add(s sample.Sample) {
	w.tracker.Observe(s)
	if err := w.write(s, w.tracker.State()); err != nil {
		w.Fatal(err)
	}
}

func play(t testing.TB, f Folder, want Selection) (s *state.State, samples, opened int) {
	t.Helper()
	files, err := f.Recordings(want)
	if err != nil {
		t.Fatal(err)
	}
	tracker := ddp.NewHistoryTracker()
	player := Player{}
	player.Open = func(file File) (io.ReadCloser, error) {
		opened++
		return openPlain(file)
	}
	player.Observe = func(look ...sample.Sample) bool {
		samples += len(look)
		tracker.Observe(look...)
		return true
	}
	if notes, err := player.Play(files); err != nil || notes != nil {
		t.Fatal(notes, err)
	}
	return tracker.State(), samples, opened
}

func (f Folder) bytes() (total int64) {
	files, _ := f.files()
	for _, file := range files {
		total += file.Bytes
	}
	return total
}

func TestTwoWritersCountOnceAndCoverForEachOther(t *testing.T) {
	f, n := Folder(t.TempDir()), newBusyNode("node7")
	first, second := newWriter(t, f, "0000000a"), newWriter(t, f, "0000000b")
	for at := range 100 {
		n.at(at)
		if at == 50 { // just as the first writer is killed
			n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, n.job.All()...)
			n.job.Ranks = nil
		}
		s := n.Sample()
		if at < 50 {
			first.add(s)
		}
		s.Time = s.Time.Add(300 * time.Millisecond)
		second.add(s)
	}
	s, samples, _ := play(t, f, Selection{})
	if samples < 98 || samples > 100 || len(s.Jobs) != 1 || s.Jobs[0].End.Cause != state.Exception {
		t.Errorf("%d samples, jobs %+v", samples, s.Jobs)
	}
}

func TestHostsShareAFolderThatOnlyTheOwnerReads(t *testing.T) {
	f := Folder(filepath.Join(t.TempDir(), "ddptop"))
	for _, name := range []string{"a", "../b"} {
		n, r := newBusyNode(name), f.Record(keepAll())
		for at := range 5 {
			r.Write([]sample.Sample{n.at(at).Sample()}, &state.State{})
		}
		r.Close()
		if r.Problem() != "" {
			t.Fatal(r.Problem())
		}
	}
	if s, samples, _ := play(t, f, Selection{}); samples != 10 || len(s.Hosts) != 2 || len(s.Jobs) != 2 {
		t.Errorf("%d samples of %d hosts, %d jobs", samples, len(s.Hosts), len(s.Jobs))
	}
	files, _ := f.files()
	for _, path := range []string{string(f), files[0].Path} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestAFolderThatCannotBeWrittenGivesOneLine(t *testing.T) {
	r := Folder(filepath.Join(os.DevNull, "ddptop")).Record(keepAll())
	r.Write([]sample.Sample{newBusyNode("a").Sample()}, &state.State{})
	r.Close()
	if !strings.HasPrefix(r.Problem(), "History is not being saved: not a directory") {
		t.Errorf("got %q", r.Problem())
	}
}

func TestSinceAndJobSkipFiles(t *testing.T) {
	f, n := Folder(t.TempDir()), newBusyNode("node7")
	w := newWriter(t, f, "0000000a")
	for minute := range 6 * 60 {
		if minute == 90 {
			n.Kill(n.job.All()...)
			n.job = n.Torchrun(sim.Launch{Ranks: 2})
		}
		w.add(n.at(60 * minute).Sample())
	}
	all, _, files := play(t, f, Selection{})
	_, _, recent := play(t, f, Selection{Since: midnight.Add(270 * time.Minute)})
	one, _, ofJob := play(t, f, Selection{Jobs: []string{all.Jobs[0].ID}})
	if files != 6 || recent != 2 || ofJob != 3 || one.Job(all.Jobs[0].ID).End == nil {
		t.Errorf("opened %d in all, %d since, %d for the job", files, recent, ofJob)
	}
}

func TestThinningKeepsExtremesAndEvents(t *testing.T) {
	f, n := Folder(t.TempDir()), newBusyNode("node7")
	w := newWriter(t, f, "0000000a")
	for at := range 1800 {
		n.at(at)
		switch at {
		case 700:
			n.Hold(n.job.Ranks[3], 3, 70000)
		case 705:
			n.Hold(n.job.Ranks[3], 3, 900)
		case 1000:
			n.Hold(n.job.Ranks[1], 0, 520)
		case 1717:
			n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, n.job.All()...)
			n.job.Ranks = nil
		}
		w.add(n.Sample())
	}
	w.closeAll()
	before := f.bytes()
	f.tidy(midnight.Add(20*time.Hour), capBytes, "0000000b")
	if f.bytes() != before {
		t.Error("it was thinned within a day")
	}
	f.tidy(midnight.Add(26*time.Hour), capBytes, "0000000b")
	s, _, _ := play(t, f, Selection{})
	j := s.Jobs[0]
	if held := j.Ranks[3].History.Of(figure.RankMemory).Between(midnight, s.Time); held.Low != 900*sample.MiB || held.High != 70000*sample.MiB || f.bytes() > before/8 {
		t.Errorf("rank 3 held %+v; %d bytes became %d", held, before, f.bytes())
	}
	var kinds []state.Kind
	for _, finding := range s.EveryFinding() {
		kinds = append(kinds, finding.Kind)
	}
	if !j.End.At.Equal(midnight.Add(1717*time.Second)) || !slices.Equal(kinds, []state.Kind{"job_died", "stray"}) {
		t.Errorf("it ended at %v, with %v", j.End.At, kinds)
	}
}

func TestTheCapRemovesOnlyOurOldestFiles(t *testing.T) {
	f := Folder(t.TempDir())
	names := []string{"b_20260301T000000Z_0000000a.thin.jsonl.zst", "a_20260301T010000Z_0000000a.thin.jsonl.zst", "notes.txt", "run.jsonl.zst"}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(string(f), name), make([]byte, 1000), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f.tidy(midnight, 1500, "0000000b")
	for i, name := range names {
		if _, err := os.Stat(filepath.Join(string(f), name)); (err == nil) != (i > 0) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRestorePlaysOnlyThisBootOfThisHost(t *testing.T) {
	f, n, neighbour := Folder(t.TempDir()), newBusyNode("node7"), newBusyNode("node8")
	w := newWriter(t, f, "0000000a")
	for at := range 20 {
		w.add(n.at(at).Sample())
		w.add(neighbour.at(at).Sample())
	}
	restored := 0
	count := func(look ...sample.Sample) { restored += len(look) }
	f.Restore([]sample.Sample{n.at(15).Sample()}, count)
	if restored != 15 {
		t.Errorf("%d looks", restored)
	}
	n.Host.BootID = "another"
	f.Restore([]sample.Sample{n.at(30).Sample()}, count)
	if restored != 15 {
		t.Errorf("%d looks of an earlier boot", restored-15)
	}
}

func TestAnExcerptHoldsOneJobOnly(t *testing.T) {
	n := sim.NewNode("node7", midnight, 2, sim.H100())
	other := n.Torchrun(sim.Launch{Script: "other.py", Ranks: 1})
	n.Hold(other.Ranks[0], 1, 5000)
	var mine sim.Job
	whole, part, excerpt := ddp.NewTracker(), ddp.NewTracker(), Excerpt{Filter: state.Filter{Jobs: []string{"mine.py"}}}
	for at := range 30 {
		n.Now = midnight.Add(time.Duration(at) * time.Second)
		switch at {
		case 10:
			mine = n.Torchrun(sim.Launch{Script: "mine.py", Ranks: 1, Port: 29501})
			n.Hold(mine.Ranks[0], 0, 9000)
		case 20:
			n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, mine.All()...)
		}
		look := []sample.Sample{n.Sample()}
		whole.Observe(look...)
		part.Observe(excerpt.Of(look, whole.State())...)
	}
	s := part.State()
	if len(s.Jobs) != 1 || s.Jobs[0].Title != "mine.py" || s.Jobs[0].End.Cause != state.Exception || s.Time.Sub(s.Since) != 10*time.Second {
		t.Errorf("from %v to %v: %+v", s.Since, s.Time, s.Jobs)
	}
}

func TestRecordingsOfOneJobEachAddUp(t *testing.T) {
	f, n := Folder(t.TempDir()), sim.NewNode("node7", midnight, 2, sim.H100())
	whole := ddp.NewTracker()
	var jobs []sim.Job
	var writers []testWriter
	var excerpts []*Excerpt
	for gpu, script := range []string{"first.py", "second.py"} {
		jobs = append(jobs, n.Torchrun(sim.Launch{Script: script, Ranks: 1, Port: 29500 + gpu}))
		n.Hold(jobs[gpu].Ranks[0], gpu, 9000)
		writers = append(writers, newWriter(t, f, "0000000"+strconv.Itoa(gpu)))
		excerpts = append(excerpts, &Excerpt{Filter: state.Filter{Jobs: []string{script}}})
	}
	for at := range 30 {
		n.Now = midnight.Add(time.Duration(at) * time.Second)
		if at == 10 || at == 20 {
			n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, jobs[at/10-1].All()...)
		}
		look := []sample.Sample{n.Sample()}
		whole.Observe(look...)
		for i, w := range writers {
			for _, s := range excerpts[i].Of(look, whole.State()) {
				s.Time = s.Time.Add(time.Duration(i) * 300 * time.Millisecond)
				w.add(s)
			}
		}
	}
	s, _, _ := play(t, f, Selection{})
	if len(s.Jobs) != 2 {
		t.Fatalf("jobs: %+v", s.Jobs)
	}
	for i, j := range s.Jobs {
		from, to := j.Span(s.Time)
		if j.End == nil || j.End.Cause != state.Exception || from.Sub(midnight) > time.Second || int(to.Sub(midnight).Seconds()) != 10*(i+1) {
			t.Errorf("%s ran from %v to %v, and ended %+v", j.Title, from, to, j.End)
		}
	}
}

func TestExcerptsHoldOnlyTheirOwnLimitsAndAddUp(t *testing.T) {
	f, n := Folder(t.TempDir()), sim.NewNode("node7", midnight, 2, sim.H100())
	scripts := []string{"first.py", "second.py"}
	var pids []int
	for gpu, script := range scripts {
		pid := n.Torchrun(sim.Launch{Script: script, Ranks: 1, Port: 29500 + gpu}).Ranks[0]
		n.Hold(pid, gpu, 9000)
		n.Cgroups = n.Cgroups.With(pid, sample.Quota{UsedBytes: sample.GiB, LimitBytes: int64(8+gpu) * sample.GiB})
		n.SharedMemory = n.SharedMemory.With(pid, sample.Quota{LimitBytes: sample.GiB})
		pids = append(pids, pid)
	}
	whole := ddp.NewTracker()
	look := []sample.Sample{n.Sample()}
	look[0].Blocked = pids
	whole.Observe(look...)
	for i, script := range scripts {
		excerpt := Excerpt{Filter: state.Filter{Jobs: []string{script}}}
		s := excerpt.Of(look, whole.State())[0]
		other := pids[1-i]
		_, inCgroup := s.Cgroups.Of(other)
		_, inShm := s.SharedMemory.Of(other)
		if inCgroup || inShm || slices.Contains(s.Blocked, other) {
			t.Errorf("%s tells of pid %d: %v, %v, %v", script, other, s.Cgroups, s.SharedMemory, s.Blocked)
		}
		w := newWriter(t, f, "0000000"+strconv.Itoa(i))
		for second := range 5 {
			s.Time = midnight.Add(time.Duration(second)*time.Second + time.Duration(i)*300*time.Millisecond)
			w.add(s)
		}
	}
	s, _, _ := play(t, f, Selection{})
	if len(s.Jobs) != len(scripts) {
		t.Fatalf("jobs: %+v", s.Jobs)
	}
	for i, j := range s.Jobs {
		if r := &j.Ranks[0]; r.RAM().LimitBytes != int64(8+i)*sample.GiB || r.Shm().LimitBytes != sample.GiB {
			t.Errorf("%s has RAM %+v and /dev/shm %+v", j.Title, r.RAM(), r.Shm())
		}
	}
}

func TestAWriterThatFollowsAnotherLosesNoLook(t *testing.T) {
	f, n := Folder(t.TempDir()), newBusyNode("node7")
	for at := range 5 {
		newWriter(t, f, "0000000"+strconv.Itoa(at)).add(n.at(at).Sample())
	}
	if _, samples, _ := play(t, f, Selection{}); samples != 5 {
		t.Errorf("%d samples", samples)
	}
}

func TestJoinedAndDamagedFilesGiveEachLookOnce(t *testing.T) {
	n := newBusyNode("node7")
	record := func(seconds ...int) []byte {
		var packed bytes.Buffer
		w := recording.NewWriter(&packed)
		for _, second := range seconds {
			if err := errors.Join(w.Write(n.at(second).Sample()), w.Close()); err != nil {
				t.Fatal(err)
			}
		}
		return packed.Bytes()
	}
	for name, c := range map[string]struct {
		content      []byte
		looks, notes int
	}{
		"two writers":            {slices.Concat(record(0, 1, 2, 3), record(1, 2, 3, 4)), 5, 0},
		"one after another":      {slices.Concat(record(0, 1), record(2, 3)), 4, 0},
		"a clock that went back": {record(0, 1, 2, 1, 2), 5, 0},
		"a power cut":            {append(record(0, 1, 2), make([]byte, 512)...), 3, 1},
	} {
		file, looks := File{Path: filepath.Join(t.TempDir(), "run.zst"), Named: true}, 0
		if err := os.WriteFile(file.Path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		player := Player{Open: openPlain, Observe: func(look ...sample.Sample) bool {
			looks += len(look)
			return true
		}}
		if notes, err := player.Play([]File{file}); err != nil || looks != c.looks || len(notes) != c.notes {
			t.Errorf("%s: %d looks, %q, %v", name, looks, notes, err)
		}
	}
}

func TestDistinctLeavesEachRecordingOnce(t *testing.T) {
	const stem = "a_20260301T000000Z_0000000a"
	var files []File
	for _, path := range []string{
		"run.zst", "./run.zst", stem + indexSuffix, stem + rawSuffix, "copy/" + stem + rawSuffix, stem + thinnedSuffix, stem + ".b" + draftSuffix,
	} {
		files = append(files, Describe(path, 1))
	}
	if got := Distinct(files); len(got) != 2 || got[0].Path != "run.zst" || got[1].Path != stem+thinnedSuffix {
		t.Errorf("got %+v", got)
	}
}

func TestAnEmptyLookIsNotRecorded(t *testing.T) {
	f := Folder(t.TempDir())
	r := f.Record(keepAll())
	r.Write(nil, &state.State{})
	r.Close()
	if r.Problem() != "" || f.bytes() != 0 || !r.tidiedAt.IsZero() {
		t.Errorf("%q, %d bytes", r.Problem(), f.bytes())
	}
}

// BenchmarkReport reads history of 8 GPUs at 1 Hz into a tracker. It takes minutes to write its input.
func BenchmarkReport(b *testing.B) {
	for name, days := range map[string]int{"1day": 1, "10days": 10} {
		b.Run(name, func(b *testing.B) {
			f, n := Folder(b.TempDir()), newBusyNode("node7")
			w := newWriter(b, f, "0000000a")
			for at := range days * 24 * 3600 {
				w.add(n.at(at).Sample())
			}
			w.closeAll()
			for b.Loop() {
				play(b, f, Selection{})
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
			b.ReportMetric(float64(f.bytes())/1e6/float64(days), "MB/day")
		})
	}
}
