package plain

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestEnergySaysWhatItCovers(t *testing.T) {
	const hour = 3600
	for _, c := range []struct {
		energy    state.Energy
		worldSize int
		want      string
	}{
		{state.Energy{GPUs: 2}, 2, ""},
		{state.Energy{Joules: 2520 * hour, GPUSeconds: 4 * hour, GPUs: 2, MeasuredGPUs: 2}, 2, "energy 2.52 kWh: the whole draw of 2 GPUs over 2 h"},
		{
			state.Energy{Joules: 300 * hour, GPUSeconds: hour / 2, GPUs: 2, MeasuredGPUs: 1, Shared: true, Rough: true}, 8,
			"energy roughly 300 Wh: the whole draw of 1 of its 2 GPUs (2 of 8 ranks) over 30 min of the 2 h that it ran, other processes' work included",
		},
	} {
		p := &page{}
		p.energy(&state.Job{Started: start, Energy: c.energy, WorldSize: opt.Of(c.worldSize), Ranks: make([]state.Rank, 2)}, start.Add(2*time.Hour))
		if got := strings.Join(strings.Fields(p.String()), " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
