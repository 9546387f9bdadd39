package screen

import (
	"testing"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

func TestOnlyAFindingAboutItsSizeColoursARanksMemory(t *testing.T) {
	for traits, want := range map[state.Traits]draw.Style{
		{}: draw.Warning, {OfSpeed: true}: draw.Own, {OfFailure: true}: draw.Own, {OfHostRAM: true}: draw.Own,
	} {
		if got := memoryStyle([]state.Note{{Severity: state.Warning, Traits: traits}}, draw.Own); got != want {
			t.Errorf("with %+v the style is %v, want %v", traits, got, want)
		}
	}
}

func TestANoteCutShortStillSaysWhatIsWrong(t *testing.T) {
	for note, want := range map[string]string{
		"HEAVY 30% over peers": "HEAVY", "+3 strays here, 1.5 GiB": "+3 strays", "likely CPU-LIMITED to 1 core": "likely CPU-LIMITED",
	} {
		if got := headword(note); got != want {
			t.Errorf("%q is cut to %q, want %q", note, got, want)
		}
	}
}
