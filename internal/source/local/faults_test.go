package local

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func (h *host) lookUntilAnswered() sample.Sample {
	h.t.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if len(h.look().Blocked) == 0 {
			return h.look()
		}
	}
	h.t.Fatal("the answer was never taken")
	return sample.Sample{}
}

func TestBlockedFileHoldsUpNothingElse(t *testing.T) {
	for _, file := range []string{"cmdline", "environ", "status", "stat"} {
		t.Run(file, func(t *testing.T) {
			h := newHost(t)
			h.holders = holders{rank0, rank1}
			release := h.Block("proc/31/" + file)
			s := h.look()
			expect(t, "blocked", s.Blocked, []int{rank1})
			expect(t, "its peer", find(t, s, rank0).Vars, sample.Vars{"RANK": "0"})
			expect(t, "dead", s.GPUs[1].Rows[0].Dead, false)
			h.look()
			goroutines := runtime.NumGoroutine()
			for range 30 {
				h.look()
			}
			expect(t, "goroutines pile up", runtime.NumGoroutine() > goroutines+5, false)
			release()
			s = h.lookUntilAnswered()
			p := find(t, s, rank1)
			expect(t, "once it answers", []any{p.Args, p.Vars, p.UID}, []any{rank(rank1).Args, sample.Vars{"RANK": "1"}, 0})
			expect(t, "owner", s.GPUs[1].Rows[0].Owner, rank1)
		})
	}
}

func TestBlockedProcessGoesByItsName(t *testing.T) {
	h := newHost(t)
	h.Block("proc/30/cmdline")
	h.Block("proc/30/environ")
	p := find(t, h.look(), rank0)
	expect(t, "name and vars", []any{p.Name, p.VarsAccess}, []any{"python3", sample.VarsUnavailable})
	expect(t, "the same Program", find(t, h.look(), rank0).Program == p.Program, true)
}

func TestProcessThatBlocksWhileWatchedHasNotEnded(t *testing.T) {
	h := newHost(t)
	h.look()
	h.Block("proc/30/stat")
	h.exit(rank1)
	s := h.lookAfter(slowPeriod)
	expect(t, "row, exits and blocked", []any{ownership(s), len(s.Exits), s.Blocked}, []any{"owner 30, dead false", 0, []int{rank0}})
	expect(t, "pids", pids(s), []int{1, shell, agent, rank0, loader})
}

// endMainThread leaves a process as the kernel does: only its other thread still shows what it is.
func (h *host) endMainThread(pid int) {
	h.Add(entry{PID: pid, Parent: agent, State: "Z", Threads: 2, StartTicks: 30})
	h.Write("proc/30/task/99/cmdline", "python\x00train.py\x00")
	h.Write("proc/30/task/99/environ", "RANK=0\x00")
}

func TestDefunctProcessCountsWhileItKeepsAGPU(t *testing.T) {
	for _, watched := range []bool{false, true} {
		h := newHost(t)
		if watched {
			h.look()
		}
		h.endMainThread(rank0)
		h.endMainThread(rank1)
		s := h.lookAfter(slowPeriod)
		p := find(t, s, rank0)
		expect(t, "the holder", []any{p.Defunct, p.Parent, p.User, p.Args, p.Vars},
			[]any{true, agent, "root", rank(rank0).Args, sample.Vars{"RANK": "0"}})
		expect(t, "row", ownership(s), "owner 30, dead false")
		expect(t, "pids", pids(s), []int{1, shell, agent, rank0, loader})
		h.holders = nil
		expect(t, "exits once it lets go", len(h.look().Exits), 1)
	}
}

func TestPidIsResolvedAgain(t *testing.T) {
	for name, before := range map[string]func(*host){
		"passed on between two looks": func(h *host) { h.look() },
		"named nothing":               func(h *host) { h.exit(rank0); h.look() },
		"was dead":                    func(h *host) { h.look(); h.exit(rank0); h.look() },
		"was a zombie":                func(h *host) { h.Add(entry{PID: rank0, State: "Z"}); h.look() },
	} {
		h := newHost(t)
		before(h)
		h.Add(entry{PID: rank0, Parent: shell, StartTicks: 900, Args: []string{"python", "other.py"}})
		s := h.look()
		expect(t, name, ownership(s), "owner 30, dead false")
		expect(t, name, find(t, s, rank0).Args, []string{"python", "other.py"})
	}
}

func TestIOIsFollowedAndMayBlock(t *testing.T) {
	h := newHost(t)
	for _, total := range []int64{5, 8} {
		h.Write("proc/30/io", fmt.Sprintf("rchar: %d\nwchar: 0\n", total))
		expect(t, "on a slow look", find(t, h.lookAfter(slowPeriod), rank0).Usage.IOBytes, opt.Of(total))
		expect(t, "between them", find(t, h.look(), rank0).Usage.IOBytes, opt.Of(total))
	}
	h.Block("proc/30/io")
	s := h.lookAfter(slowPeriod)
	expect(t, "blocked", []any{s.Blocked, find(t, s, rank0).Usage.IOBytes.Known()}, []any{[]int{rank0}, false})
}
