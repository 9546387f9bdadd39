package plain

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// trainEpochs takes one look at each epoch, and returns the last State and the CSV.
func trainEpochs(t *testing.T, count int, mibOf func(epoch int) int) (*state.State, string) {
	t.Helper()
	n, tracker := sim.NewNode("node7", start, 1, sim.H100()), ddp.NewHistoryTracker()
	job := n.Torchrun(sim.Launch{Ranks: 1})
	var rows strings.Builder
	table := NewCSV(&rows)
	for epoch := 1; epoch <= count; epoch++ {
		n.Hold(job.Ranks[0], 0, mibOf(epoch))
		look := n.Sample()
		look.Outputs = []sample.Output{{PIDs: job.Ranks, Source: sample.FromFile, Progress: opt.Of(sample.Progress{
			Epoch: opt.Of(epoch), Epochs: opt.Of(1500), Step: opt.Of(7), SecondsPerStep: opt.Of(0.25), At: n.Now,
		})}}
		tracker.Observe(look)
		if err := table.Add([]sample.Sample{look}, tracker.State()); err != nil {
			t.Fatal(err)
		}
		n.Now = n.Now.Add(10 * time.Second)
	}
	if err := table.Close(); err != nil {
		t.Fatal(err)
	}
	return tracker.State(), rows.String()
}

func TestTextAndCSVHaveEpochsAndSteps(t *testing.T) {
	s, rows := trainEpochs(t, 5, func(epoch int) int { return 30000 + 400*max(epoch-3, 0) })
	expectPhrases(t, Report(s, nil, true), "by epoch", "1-3: 30000 4: 30400 5: 30800")
	expectPhrases(t, Look(s), "epoch 5/1500, step 7, 4.00 it/s, done in ~4.2 h")
	expectPhrases(t, Line(s), "job A epoch 5/1500")
	expectPhrases(t, rows, ",epoch,step,step_ms", ",5,7,250")
}

func TestALongRunsEpochsFitAScreen(t *testing.T) {
	s, _ := trainEpochs(t, 1500, func(epoch int) int { return 30000 + epoch })
	report := Report(s, nil, true)
	expectPhrases(t, report, "30001 to 31500 MiB", "1-20: 30020", "1481-1500: 31500")
	if lines := strings.Count(report, "\n"); lines > 40 {
		t.Errorf("it takes %d lines:\n%s", lines, report)
	}
}
