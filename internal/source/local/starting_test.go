package local

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestAStartLastsUntilEveryRankHasSettledOnItsGPU(t *testing.T) {
	var ranks []*followed
	for _, pid := range []int{10, 11} {
		ranks = append(ranks, &followed{Process: sample.Process{Program: &sample.Program{ProcessID: sample.ProcessID{PID: pid}}}})
	}
	on := func(pids ...int) (gpu sample.GPU) {
		for _, pid := range pids {
			gpu.Rows = append(gpu.Rows, sample.Row{PID: pid, Owner: pid})
		}
		return gpu
	}
	const importsEnd = 300 // seconds, in which only another job holds a GPU
	tests := []struct {
		name        string
		gpus        []sample.GPU
		wantSeconds int
	}{
		{"each on its own", []sample.GPU{on(10), on(11)}, 10},
		{"with a stray", []sample.GPU{on(10, 11), on(11)}, 10},
		{"sharing the only GPU", []sample.GPU{on(10, 11)}, 10},
		{"all on GPU 0", []sample.GPU{on(10, 11), on()}, 121},
		{"one holds none", []sample.GPU{on(10), on(99)}, 121},
	}
	for _, test := range tests {
		began := time.Unix(1, 0)
		progress := startProgress{lastUnplaced: began}
		gpus := []sample.GPU{on(99)}
		second := 0
		for ; second < 1000 && !progress.isOver(ranks, gpus, began.Add(time.Duration(second)*time.Second)); second++ {
			if second == importsEnd {
				gpus = test.gpus
			}
		}
		if got := second - importsEnd; got != test.wantSeconds {
			t.Errorf("%s: over after %d s, want %d", test.name, got, test.wantSeconds)
		}
	}
}
