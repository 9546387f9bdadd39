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
