package digest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// recorder is a tracker that reads and keeps the digest, without the goroutines.
type recorder struct {
	tracker *ddp.Tracker
	keeper  Keeper
}

type node struct {
	*sim.Node
	t      *testing.T
	folder Folder
}

func newNode(t *testing.T) *node {
	n := sim.NewNode("node7", time.Date(2026, 3, 2, 22, 0, 0, 0, time.Local), 2, sim.H100())
	n.Work(0, 97, 600)
	n.Work(1, 97, 600)
	return &node{n, t, In(t.TempDir())}
}

func (n *node) job(gpu, mib int) sim.Job {
	job := n.Torchrun(sim.Launch{Ranks: 1})
	n.Hold(job.Ranks[0], gpu, mib)
	return job
}

func (n *node) recorder() *recorder {
	return &recorder{ddp.NewTracker(), Keeper{interval: time.Second, reader: &Reader{Folder: n.folder}}}
}

func (n *node) path() string { return n.folder.path(n.Sample().Host) }

func (r *recorder) see(s sample.Sample) *state.State {
	r.tracker.Recall(r.keeper.reader.Read(s.Host))
	r.tracker.Observe(s)
	return r.tracker.State()
}

// record lets each recorder look once a second.
func (n *node) record(seconds int, recorders ...*recorder) {
	n.t.Helper()
	for range seconds {
		for _, r := range recorders {
			if err := r.keeper.update(r.see(n.Sample())); err != nil {
				n.t.Fatal(err)
			}
			n.Now = n.Now.Add(time.Second / time.Duration(len(recorders)))
		}
	}
}

func describe(s *state.State) string {
	var all []string
	for _, j := range s.Jobs {
		if j.End == nil {
			all = append(all, fmt.Sprint(j.Label, " ", j.Ranks[0].PeakBytes.Or(0)/sample.MiB))
		}
	}
	for _, f := range s.Findings {
		all = append(all, string(f.Kind)+f.Severity.Mark())
	}
	return strings.Join(all, ", ")
}

func (n *node) expectLook(want string) *state.State {
	n.t.Helper()
	s := n.recorder().see(n.Sample())
	if got := describe(s); got != want {
		n.t.Errorf("one look has %q, want %q", got, want)
	}
	return s
}

// recordedJobB leaves a digest of a running job B, which has been larger.
func (n *node) recordedJobB() *recorder {
	r := n.recorder()
	first := n.job(0, 9000)
	n.record(1, r)
	n.Kill(first.All()...)
	second := n.job(0, 70000)
	n.record(1, r)
	n.Hold(second.Ranks[0], 0, 41000)
	n.record(1, r)
	return r
}

func TestAStallIsKnownWhileItsRecorderLives(t *testing.T) {
	n := newNode(t)
	r := n.recordedJobB()
	n.Work(0, 0, 70)
	n.record(11*60, r)
	got := n.expectLook("B 70000, stall!").Findings[0]
	want := r.tracker.State().Findings[0]
	want.LastSeen = got.LastSeen
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("one look has\n%v, and the recorder\n%v", got, want)
	}
	n.Now = n.Now.Add(20 * time.Second)
	n.expectLook("B 70000")
}

func TestAWriterRecallsWhatItsFileHoldsWhoeverWroteLast(t *testing.T) {
	n := newNode(t)
	recorders := []*recorder{n.recordedJobB(), n.recorder()}
	host := n.Sample().Host
	spell := func(r *Reader) string {
		text, _ := json.Marshal(documentOf(r.Read(host), ""))
		return string(text)
	}
	n.Work(0, 0, 70)
	n.record(11*60, recorders[0]) // for a finding
	for second := range 40 {
		if second == 20 {
			n.Now = n.Now.Add(-time.Hour)
		}
		n.record(1, recorders...)
		want := spell(&Reader{Folder: n.folder})
		for i, r := range recorders {
			if got := spell(r.keeper.reader); got != want {
				t.Fatalf("after %d s recorder %d recalls\n%s, but the file has\n%s", second, i, got, want)
			}
		}
	}
}

func TestAKeeperAndItsTrackerShareOneReader(t *testing.T) { // for the race detector
	n := newNode(t)
	r := n.recorder()
	keeper := r.keeper.reader.Keep(time.Second, state.Filter{})
	job := n.job(0, 9000)
	for step := range 100 {
		n.Hold(job.Ranks[0], 0, 9000+300*step)
		keeper.Write(nil, r.see(n.Sample()))
		n.Now = n.Now.Add(time.Second)
	}
	keeper.Close()
	<-keeper.done
	n.Hold(job.Ranks[0], 0, 9000)
	n.expectLook("A 38700")
}

func TestTwoRecordersAgreeAndOnlyOneWrites(t *testing.T) {
	n := newNode(t)
	elder := n.recordedJobB()
	younger := n.recorder()
	n.record(2, elder, younger)
	third := n.job(1, 20000)
	n.record(1, younger)
	n.Hold(third.Ranks[0], 1, 5000)
	n.record(2, elder, younger)
	const want = "B 70000, C 20000"
	n.expectLook(want)
	if a, b := describe(elder.tracker.State()), describe(younger.tracker.State()); a != want || b != want {
		t.Errorf("the recorders have %q and %q", a, b)
	}

	versions := map[string]bool{}
	for range 20 {
		for _, r := range []*recorder{elder, younger} {
			n.record(1, r)
			content, _ := os.ReadFile(n.path())
			versions[string(content)] = true
		}
	}
	if len(versions) < 6 || len(versions) > 8 {
		t.Errorf("there were %d digests in 40 s of no change, want one for each heartbeat", len(versions))
	}
	n.record(60, younger)
	n.expectLook(want)
}

func TestWhatOnlyAnotherRecorderSeesStays(t *testing.T) {
	n := newNode(t)
	n.recordedJobB()
	blind := n.Sample()
	blind.Processes = nil
	blind.GPUs = blind.GPUs[1:]
	r := n.recorder()
	if err := r.keeper.update(r.see(blind)); err != nil {
		t.Fatal(err)
	}
	n.expectLook("B 70000")
}

func TestADigestIsPrivateAndHoldsNoCommandLine(t *testing.T) {
	n := newNode(t)
	lone := n.Start(n.Shell, sim.Process{Command: "python unpublished.py"})
	r := n.recorder()
	n.Hold(lone, 0, 9000)
	n.record(11*60, r)
	n.Hold(lone, 0, 80500)
	n.record(3*60, r)
	got := n.expectLook(" 80500, jump!, headroomi").Findings[0].Summary
	content, _ := os.ReadFile(n.path())
	if !strings.Contains(got, "(unpublished.py) jumped") || bytes.Contains(content, []byte("unpublished")) {
		t.Errorf("one look says %q, from %s", got, content)
	}
	for _, path := range []string{n.path(), string(n.folder)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestABadDigestIsPassedOverAndReplaced(t *testing.T) {
	edit := func(old, instead string) func(string, []byte) error {
		return func(path string, content []byte) error {
			return os.WriteFile(path, bytes.Replace(content, []byte(old), []byte(instead), 1), 0o600)
		}
	}
	for name, spoil := range map[string]func(path string, content []byte) error{
		"cut short":  func(path string, content []byte) error { return os.WriteFile(path, content[:len(content)/2], 0o600) },
		"empty":      func(path string, _ []byte) error { return os.WriteFile(path, nil, 0o600) },
		"a pipe":     func(path string, _ []byte) error { return syscall.Mkfifo(path, 0o600) },
		"too large":  edit("{", "{"+strings.Repeat(" ", maxBytes)),
		"newer":      edit(`"ddptop_digest":1`, `"ddptop_digest":2`),
		"foreign":    edit(`"owner":"`, `"owner":"0`),
		"bad letter": edit(`"label":"B"`, `"label":"\u001b[2J"`),
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			r := n.recordedJobB()
			content, _ := os.ReadFile(n.path())
			_ = os.Remove(n.path())
			if err := spoil(n.path(), content); err != nil {
				t.Fatal(err)
			}
			n.expectLook("A 41000")
			n.record(1, r)
			n.expectLook("B 70000")
		})
	}
}

func TestTidyingRemovesOnlyOurDeadDigests(t *testing.T) {
	n := newNode(t)
	n.recordedJobB()
	_ = os.Remove(n.folder.runsPath(n.Sample().Host))
	longAgo := time.Now().Add(-keptFor - time.Hour)
	for _, name := range []string{"0123456789abcdef.v1.digest", "0123456789abcdef.v1.digest.42.draft", "notes.digest"} {
		path := filepath.Join(string(n.folder), name)
		_ = os.WriteFile(path, nil, 0o600)
		_ = os.Chtimes(path, longAgo, longAgo)
	}
	n.folder.tidy(time.Now())
	left, _ := filepath.Glob(filepath.Join(string(n.folder), "*"))
	if len(left) != 2 || left[0] != n.path() || filepath.Base(left[1]) != "notes.digest" {
		t.Errorf("left: %v", left)
	}
}

func TestTheFiguresOfAFindingWaitForTheHeartbeat(t *testing.T) {
	knowing := func(severity state.Severity, rank int, bytes int64) *prior.Knowledge {
		f := prior.Finding{SizesBytes: []opt.Value[int64]{opt.Of(bytes)}}
		f.Severity = severity
		f.Summary = fmt.Sprint(bytes)
		f.Where = []state.Place{{Rank: opt.Of(rank), Bytes: opt.Of(bytes), Note: f.Summary}}
		return &prior.Knowledge{Jobs: []prior.Job{{Findings: []prior.Finding{f}}}}
	}
	before := knowing(state.Warning, 3, 100)
	if !sameGist(knowing(state.Warning, 3, 101), before) {
		t.Error("a figure that moved is news")
	}
	if sameGist(knowing(state.Critical, 3, 100), before) || sameGist(knowing(state.Warning, 4, 100), before) {
		t.Error("another severity or rank is no news")
	}
}

func TestOnlyAStepInAPeakIsNews(t *testing.T) {
	knowing := func(peakMiB int64) *prior.Knowledge {
		return &prior.Knowledge{Jobs: []prior.Job{{Ranks: []prior.Rank{{PeakBytes: opt.Of(peakMiB * sample.MiB)}}}}}
	}
	if !sameGist(knowing(4096), knowing(4100)) || sameGist(knowing(4096), knowing(4352)) {
		t.Error("want 256 MiB to be news, and not 4")
	}
}
