package ddp_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func (s *scene) forkLoaders(rank, count int) []int {
	pids := make([]int, count)
	for i := range pids {
		pids[i] = s.Start(rank, sim.Process{Command: "python train.py", Name: "pt_data_worker"})
	}
	return pids
}

func TestCPUIsSteadyWhileWorkersComeAndGo(t *testing.T) {
	for _, c := range []struct{ readEvery, epoch int }{{1, 13}, {5, 3}, {5, 17}, {6, 17}, {6, 1000}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			s := newScene(t, 2)
			rank := s.torchrun(2, 9000).Ranks[0]
			var workers []int
			epoch := -1
			for second := range 120 {
				s.Process(rank).Usage.CPUMillis = 1000 * int64(second)
				if second%c.readEvery == 0 {
					if second/c.epoch != epoch {
						epoch = second / c.epoch
						s.Kill(workers...)
						workers = s.forkLoaders(rank, 4)
					}
					for _, pid := range workers { // each takes half of a core
						s.Process(pid).Started = start.Add(time.Duration(epoch*c.epoch) * time.Second)
						s.Process(pid).Usage.CPUMillis = 500 * int64(second%c.epoch)
					}
				}
				s.look()
				if second == 0 {
					equal(t, "known in one look", s.rankOf(rank).CPUPercent.Known(), false)
				} else if second > 6 {
					equal(t, fmt.Sprint("CPU at second ", second), s.rankOf(rank).CPUPercent, opt.Of(300))
				}
			}
			s.pass(15 * time.Second)
			equal(t, "CPU at rest", s.rankOf(rank).CPUPercent, opt.Of(0))
			equal(t, "busy at rest", s.rankOf(rank).BusyOnHost, false)
		})
	}
}

func TestHostRAMCountsSharedPagesOnce(t *testing.T) {
	s := newScene(t, 2)
	rank := s.torchrun(2, 9000).Ranks[0]
	expectMiB := func(what string, after time.Duration, want int64) {
		t.Helper()
		s.pass(after)
		equal(t, what, s.rankOf(rank).HostRAMBytes, opt.If(want*sample.MiB, want > 0))
	}
	read := func(mib int64, pids ...int) {
		for _, pid := range pids {
			s.Process(pid).Usage.OwnBytes = opt.If(mib*sample.MiB, mib > 0)
		}
	}
	expectMiB("with no workers", time.Second, 600)
	workers := s.forkLoaders(rank, 3)
	expectMiB("unread, as another user's is", time.Second, 0)
	read(160, rank, workers[0])
	expectMiB("read in part", time.Second, 0)
	read(160, workers...)
	expectMiB("read", time.Second, 640)
	s.Process(rank).Usage.RSSBytes += 100 * sample.MiB
	expectMiB("grown since", time.Hour/4, 740)

	s.Kill(workers...)
	read(0, rank)
	expectMiB("between epochs", time.Second, 740)
	workers = s.forkLoaders(rank, 3)
	expectMiB("with new workers", time.Minute, 740)
	read(200, append(workers, rank)...)
	expectMiB("read again", time.Second, 800)
	s.Process(rank).Usage.RSSBytes = 50 * sample.MiB
	expectMiB("having freed what its workers keep", time.Second, 600)
	read(0, rank)
	expectMiB("long unread", 11*time.Minute, 0)
}
