package plain_test

import (
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/plain"
)

func TestTheClosingWrapsToANarrowTerminal(t *testing.T) {
	s := readStacks(1, stuckInLoader)
	s.Jobs[0].End = &state.End{At: s.Time}
	s.Jobs[0].Title = "pretrain_the_large_multilingual_speech_model.py"
	s.Jobs[0].End.Signal = "SIGKILL"
	s.Findings = []state.Finding{{Kind: "stray", Severity: state.Warning, Summary: strings.Repeat("many words ", 20)}}
	for line := range strings.Lines(plain.Closing([]plain.Ending{{Job: s.Jobs[0], State: s}}, 72)) {
		if len(line) > 72+len("\n") {
			t.Errorf("too long: %q", line)
		}
	}
}
