package history

import (
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestThinningKeepsPeaksOfRAMAndWhenShmWasFull(t *testing.T) {
	began := time.UnixMilli(1_772_488_800_000)
	n := sim.NewNode("node7", began, 1, sim.H100())
	pids := n.Torchrun(sim.Launch{Ranks: 1}).Ranks
	var peakBytes int64
	var fullAt []time.Duration
	thin := thinner{keep: func(s sample.Sample) {
		peakBytes = max(peakBytes, s.Cgroups[0].UsedBytes)
		if s.SharedMemory[0].FreeBytes() == 0 {
			fullAt = append(fullAt, s.Time.Sub(began))
		}
	}}
	for second := range 600 {
		n.Now = began.Add(time.Duration(second) * time.Second)
		n.Cgroups = sample.Pools{{Quota: sample.Quota{UsedBytes: 10 + map[int]int64{213: 60}[second], LimitBytes: 100}, PIDs: pids}}
		n.SharedMemory = sample.Pools{{Quota: sample.Quota{UsedBytes: map[int]int64{417: 64}[second], LimitBytes: 64}, PIDs: pids}}
		thin.add(n.Sample())
	}
	thin.flush()
	if peakBytes != 70 || !slices.Equal(fullAt, []time.Duration{417 * time.Second}) {
		t.Errorf("the peak is %d, and /dev/shm is full at %v", peakBytes, fullAt)
	}
}
