package digest

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func (n *node) launch(script string, mib ...int) sim.Job {
	job := n.Torchrun(sim.Launch{Ranks: len(mib), Script: script})
	for gpu, size := range mib {
		n.Hold(job.Ranks[gpu], gpu, size)
	}
	return job
}

// previous describes the run that one look sets the newest job beside.
func (n *node) previous(s sample.Sample) string {
	jobs := n.recorder().see(s).Jobs
	run := jobs[len(jobs)-1].Previous
	if run == nil {
		return "none"
	}
	text := fmt.Sprint(run.Title, ": ", run.PeakBytes/sample.MiB, ", curve")
	for _, point := range run.Curve {
		text += fmt.Sprint(" ", point.Bytes/sample.MiB)
	}
	return text
}

func (n *node) expectPrevious(want string) {
	n.t.Helper()
	if got := n.previous(n.Sample()); got != want {
		n.t.Errorf("previous is %q, want %q", got, want)
	}
}

func TestARunOutlastsItsRecordersAndItsBoot(t *testing.T) {
	const want = "train.py --batch 64: 60000, curve 20000 60000"
	for name, watchEnd := range map[string]int{"its end was seen": 1, "it ended unwatched": 0} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			job := n.launch("train.py --batch 64", 20000)
			n.record(10, n.recorder())
			n.Now = n.Now.Add(time.Hour)
			n.Hold(job.Ranks[0], 0, 60000)
			second := n.recorder()
			n.record(3, second)
			n.expectPrevious("none")
			n.Kill(job.All()...)
			n.record(watchEnd, second)

			n.Now = n.Now.Add(21 * 24 * time.Hour)
			n.launch("./train.py --batch 48", 45000)
			n.expectPrevious(want)
			rebooted := n.Sample()
			rebooted.Host.BootID = "another"
			if got := n.previous(rebooted); got != want {
				t.Errorf("after a reboot, previous is %q", got)
			}
			n.Now = n.Now.Add(time.Second)
			n.launch("eval.py", 1000)
			n.expectPrevious("none")
		})
	}
}

func TestARunIsNotPreviousUntilItHasEnded(t *testing.T) {
	n := newNode(t)
	r := n.recorder()
	first := n.launch("train.py", 20000, 20000)
	n.record(3, r)
	n.Kill(first.Ranks[0])
	n.launch("train.py", 30000)
	n.record(3, r)
	n.expectPrevious("none")
	n.Kill(first.All()...)
	n.record(1, r)
	n.expectPrevious("train.py: 20000, curve 20000")
	if jobs := r.tracker.State().Jobs; jobs[0].Previous != nil || jobs[1].Previous == nil {
		t.Errorf("the recorder has %v and %v", jobs[0].Previous, jobs[1].Previous)
	}
}

func TestALoneProcessHasThePreviousRunOfItsFolder(t *testing.T) {
	n := newNode(t)
	start := func(folder string, mib int) int {
		pid := n.Start(n.Shell, sim.Process{Command: "python -m pkg.train"})
		n.Process(pid).Folder = folder
		n.Hold(pid, 0, mib)
		return pid
	}
	r := n.recorder()
	for i, folder := range []string{"/a", "/a", "/b"} {
		pid := start(folder, 1000*(i+1))
		n.record(3, r)
		n.Kill(pid)
		n.record(1, r)
	}
	start("/a", 500)
	n.expectPrevious("pkg.train: 2000, curve 2000")
}

func TestOneLookComparesWithARunOfAnotherSize(t *testing.T) {
	n := newNode(t)
	r := n.recorder()
	job := n.launch("train.py", 20000)
	n.record(3, r)
	n.Kill(job.All()...)
	n.record(1, r)
	n.launch("train.py", 26000, 26000)
	n.expectLook("B 26000, scalingi")
}

func TestOnlyRunsThatTheRecorderMayStoreAreKept(t *testing.T) {
	n := newNode(t)
	r := n.recorder()
	n.Host.ViewerUID = 1000
	r.keeper.kept = state.Filter{GPUs: []string{"0"}}
	others := n.Start(n.Shell, sim.Process{Command: "python theirs.py", User: "other"})
	unwanted := n.Start(n.Shell, sim.Process{Command: "python unwanted.py"})
	own := n.Start(n.Shell, sim.Process{Command: "python own.py"})
	n.Hold(others, 0, 5000)
	n.Hold(own, 0, 5000)
	n.Hold(unwanted, 1, 5000)
	n.record(3, r)
	n.Kill(others, unwanted, own)
	n.record(1, r)
	path := n.folder.runsPath(n.Sample().Host)
	content, _ := os.ReadFile(path)
	if runs := r.keeper.reader.Runs(n.Sample().Host); len(runs) != 1 || runs[0].Title != "own.py" || runs[0].Unfinished {
		t.Errorf("the runs are %s", content)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%s: %v, %v", path, info, err)
	}
}

func TestDamagedRunsArePassedOverAndReplaced(t *testing.T) {
	n := newNode(t)
	r := n.recordedJobB()
	path := n.folder.runsPath(n.Sample().Host)
	content, _ := os.ReadFile(path)
	_ = os.WriteFile(path, content[:len(content)/2], 0o600)
	n.expectPrevious("none")
	n.expectLook("B 70000")
	n.record(1, r)
	if content, _ := os.ReadFile(path); !bytes.HasSuffix(content, []byte("]}\n")) {
		t.Errorf("the runs are %s", content)
	}
}

func TestASweepPushesOutOnlyItsOwnRuns(t *testing.T) {
	now := time.Now()
	runs := []*state.Run{{Script: "rare.py", Ended: now.Add(-20 * 24 * time.Hour)}}
	for i := range 2 * maxRuns {
		runs = append(runs, &state.Run{Script: "sweep.py", Died: i == 0, Ended: now.Add(time.Duration(i-2*maxRuns) * time.Minute)})
	}
	kept := bounded(slices.Clone(runs), now)
	if len(kept) != maxRuns || kept[0] != runs[0] || kept[1] != runs[1] || kept[maxRuns-1] != runs[2*maxRuns] {
		t.Errorf("%d runs are kept, from %v and %v", len(kept), kept[0], kept[1])
	}
}

func TestOneLookHasWhatTakesTimeToMeasure(t *testing.T) {
	n := newNode(t)
	r := n.recorder()
	n.job(0, 9000)
	n.record(30, r)
	n.Work(0, 0, 70)
	idleSince := n.Now
	n.record(31, r)
	got := n.recorder().see(n.Sample()).Jobs[0].Ranks[0]
	if mean := got.UtilPercent.Or(0); mean < 45 || mean > 55 || !got.CPUPercent.Known() || !got.IdleSince.Equal(idleSince) {
		t.Errorf("one look has %v, idle since %v", got.RankFigures, got.IdleSince)
	}
	n.Now = n.Now.Add(time.Minute)
	got = n.recorder().see(n.Sample()).Jobs[0].Ranks[0]
	if got.UtilPercent != opt.Of(0) || got.CPUPercent.Known() || !got.IdleSince.Equal(n.Now) {
		t.Errorf("once the recorder has gone, one look has %v, idle since %v", got.RankFigures, got.IdleSince)
	}
}

func TestARecorderThatIsStartedAgainKeepsAStall(t *testing.T) {
	n := newNode(t)
	first := n.recordedJobB()
	n.Work(0, 0, 70)
	n.record(21*60, first)
	second := n.recorder()
	for range 60 {
		n.record(1, second)
		n.expectLook("B 70000, stall!")
	}
	if got := second.tracker.State().Findings[0].Summary; !strings.Contains(got, "22 min") {
		t.Errorf("it says %q", got)
	}
}

// BenchmarkReadingRuns has as many runs as are kept, of 8 ranks each.
func BenchmarkReadingRuns(b *testing.B) {
	var runs []*state.Run
	for i := range maxRuns {
		run := &state.Run{ID: fmt.Sprintf("%08x", i), Title: "train.py --config configs/large.yaml --seed 3", Ended: time.Now()}
		for point := range 48 {
			run.Curve = append(run.Curve, state.CurvePoint{Age: time.Duration(point) * time.Hour, Bytes: 60000 * sample.MiB})
		}
		rank := state.RunRank{Process: opt.Of(sample.ProcessID{PID: 123456, StartTicks: 123456789}), PeakBytes: opt.Of[int64](60000 * sample.MiB)}
		run.Ranks = slices.Repeat([]state.RunRank{rank}, 8)
		runs = append(runs, run)
	}
	folder := In(b.TempDir())
	var host sample.Host
	if _, err := folder.write(folder.runsPath(host), runsDocumentOf(runs, runsOwner(host))); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if got := (&Reader{Folder: folder}).Runs(host); len(got) != maxRuns {
			b.Fatal(len(got))
		}
	}
}

func TestGrowthIsStoredMoreRarelyInALargeFile(t *testing.T) {
	run := &state.Run{Title: strings.Repeat("x", maxRunsBytes/maxRuns)}
	if got := growthPeriod([]*state.Run{run}); got != minGrowthPeriod {
		t.Errorf("one run: every %v", got)
	}
	if got := growthPeriod(slices.Repeat([]*state.Run{run}, maxRuns)); got.Round(time.Second) != runPeriod {
		t.Errorf("a full file: every %v", got)
	}
}
