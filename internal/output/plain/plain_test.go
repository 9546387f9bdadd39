package plain

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

func expectPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// twoHosts run one job, whose heavy rank is on the second.
func twoHosts() (alpha, beta *sim.Node) {
	host := func(name string, node, lastMiB int) *sim.Node {
		n := sim.NewNode(name, start, 2, sim.H100())
		job := n.Torchrun(sim.Launch{Ranks: 2, Node: node, Nodes: 2, Master: "alpha"})
		n.Hold(job.Ranks[0], 0, 20000)
		n.Hold(job.Ranks[1], 1, lastMiB)
		return n
	}
	return host("alpha", 0, 20000), host("beta", 1, 31000)
}

func TestALookNamesTheHostOfAFindingAndTheAgeOfALostHost(t *testing.T) {
	alpha, beta := twoHosts()
	tracker := ddp.NewTracker()
	tracker.Observe(alpha.Sample(), beta.Sample())
	summary, _, _ := strings.Cut(Findings(tracker.State()), "   - ")
	expectPhrases(t, summary, "skew:", "beta")

	alpha.Now = start.Add(7 * time.Second)
	tracker.Observe(alpha.Sample(), sample.Sample{Time: alpha.Now, Host: sample.Host{Name: "beta"}, Err: "refused"})
	expectPhrases(t, Look(tracker.State()), "beta cannot be read (last read 7 s ago): refused")
}

func TestAReportGivesTheEndOfAJobThatHeldNothing(t *testing.T) {
	n, tracker := sim.NewNode("node7", start, 1, sim.H100()), ddp.NewHistoryTracker()
	job := n.Torchrun(sim.Launch{Ranks: 1})
	n.Hold(job.Ranks[0], 0, 9000)
	tracker.Observe(n.Sample())
	n.Now = start.Add(300 * time.Millisecond)
	n.Crash(sample.Exit{LogRead: true, Log: []string{"ValueError: no"}}, job.All()...)
	tracker.Observe(n.Sample())
	expectPhrases(t, Report(tracker.State(), nil, true), "started 2026-03-02 22:00:00, ended 2026-03-02 22:00:00 (exception)")
}

func TestAReportSaysNothingOfAJobAfterItsHostWasLastRead(t *testing.T) {
	alpha, _ := twoHosts()
	tracker := ddp.NewHistoryTracker()
	tracker.Observe(alpha.Sample())
	alpha.Now = start.Add(5 * time.Second)
	tracker.Observe(alpha.Sample())
	tracker.Observe(sim.NewNode("later", start.Add(time.Hour), 1, sim.H100()).Sample())
	expectPhrases(t, Report(tracker.State(), nil, true), "up 5 s", "still running at 2026-03-02 22:00:05")
}

func TestCSVHasARowOnlyForWhatWasRead(t *testing.T) {
	alpha, beta := twoHosts()
	beta.Now = start.Add(400 * time.Millisecond)
	var out strings.Builder
	tracker, table := ddp.NewTracker(), NewCSV(&out)
	for _, s := range []sample.Sample{alpha.Sample(), beta.Sample()} {
		tracker.Observe(s)
		if err := table.Add([]sample.Sample{s}, tracker.State()); err != nil {
			t.Fatal(err)
		}
	}
	if err := table.Close(); err != nil || strings.Count(out.String(), "\n") != 5 {
		t.Errorf("%v:\n%s", err, &out)
	}
	expectPhrases(t, out.String(), "22:00:00.000Z,alpha,", "22:00:00.400Z,beta,", ",1,31000,0")
}

func TestNoCellIsAFormula(t *testing.T) {
	for cell, want := range map[string]string{"a.py --x": "a.py --x", "=1+1": "'=1+1", ` "@a`: `' "@a`, "a;-b": "a;'-b", "": ""} {
		if got := inert(cell); got != want {
			t.Errorf("inert(%q) = %q, want %q", cell, got, want)
		}
	}
}
