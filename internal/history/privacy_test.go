package history

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func encoded(t *testing.T, samples ...sample.Sample) string {
	t.Helper()
	var text bytes.Buffer
	encoder := recording.NewEncoder(&text)
	for _, s := range samples {
		if err := encoder.Encode(s); err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

func TestNeitherAncestorsNorOldSecretsAreStored(t *testing.T) {
	const key = "0123456789abcdef0123456789abcdef01234567"
	n := sim.NewNode("node7", midnight, 2, sim.H100())
	tmux := n.Start(1, sim.Process{Command: "tmux new -s private"})
	sweep := n.Start(tmux, sim.Process{Command: "python private.py"})
	shell := n.Start(sweep, sim.Process{Command: "bash -c unlock private"})
	job := n.Torchrun(sim.Launch{Script: "train.py --lr 3 --wandbkey " + key, Ranks: 2})
	n.Process(job.Launcher).Parent = shell
	n.Hold(job.Ranks[0], 0, 9000)
	n.Hold(job.Ranks[1], 1, 9000)
	old := encoded(t, n.Sample())
	s, err := recording.NewDecoder(strings.NewReader(old)).Next()
	if err != nil || !strings.Contains(old, key) {
		t.Fatal(err, old)
	}
	tracker := ddp.NewTracker()
	tracker.Observe(s)
	excerpt := Excerpt{Filter: state.Filter{Jobs: []string{"train.py"}}}
	for name, trim := range map[string]Trim{"recorded": keepAll(), "packed": excerpt.Of} {
		stored := trim([]sample.Sample{s}, tracker.State())
		if text := encoded(t, stored...); strings.Contains(text, key) || strings.Contains(text, "private") {
			t.Errorf("%s: %s", name, text)
		}
		replayed := ddp.NewTracker()
		replayed.Observe(stored...)
		want := tracker.State().Jobs[0]
		if got := replayed.State().Jobs; len(got) != 1 || got[0].ID != want.ID || got[0].Command != want.Command {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
