package local

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/linux/python"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/pystack"
)

var (
	inForward = []sample.Frame{{File: "/src/train.py", Line: 7, Function: "forward"}}
	inLoader  = []sample.Frame{{File: "/env/site-packages/torch/utils/data/dataloader.py", Line: 9, Function: "__next__"}, inForward[0]}
)

type readFunc func() ([]sample.Frame, error)

func (read readFunc) Read(into []sample.Frame) ([]sample.Frame, error) {
	frames, err := read()
	return append(into, frames...), err
}

func subjectOf(pid int, read readFunc) *subject {
	s := &subject{pid: pid, lives: func() bool { return true }, attach: func() (stackReader, error) { return read, nil }}
	s.program.Store(&sample.Program{Name: "python", Args: []string{"python", "train.py"}})
	return s
}

func standing(pid int, frames []sample.Frame) *subject {
	return subjectOf(pid, func() ([]sample.Frame, error) { return frames, nil })
}

// readUntil makes rounds until a pid has been read, and returns the latest stack of each that was.
func readUntil(t *testing.T, s *sampler, pid int) map[int]*sample.Stack {
	t.Helper()
	stacks := map[int]*sample.Stack{}
	for deadline := time.Now().Add(time.Minute); stacks[pid] == nil; {
		if time.Now().After(deadline) {
			t.Fatalf("pid %d was never read", pid)
		}
		s.round(t.Context(), false)
		for _, read := range s.take() {
			stacks[read.PID] = read.Stack
		}
	}
	return stacks
}

func TestOnlyAwaitedWorkersAreReadAndAStuckProcessHoldsUpNoOther(t *testing.T) {
	stuck := subjectOf(1, func() ([]sample.Frame, error) {
		<-t.Context().Done()
		return nil, nil
	})
	s := newSampler()
	s.setRanks([]rankSubjects{
		{rank: stuck},
		{standing(2, inForward), []*subject{standing(20, inForward)}},
		{standing(3, inLoader), []*subject{standing(30, inForward)}},
	})
	stacks := readUntil(t, s, 30)
	maps.Copy(stacks, readUntil(t, s, 2))
	if got := slices.Sorted(maps.Keys(stacks)); !slices.Equal(got, []int{2, 3, 30}) {
		t.Errorf("read %v", got)
	}
	if stacks[2] != stacks[30] || stacks[2] == stacks[3] {
		t.Error("equal stacks, and only those, should share a pointer")
	}
}

func TestWhatAFailedReadLeadsTo(t *testing.T) {
	failing := func(err error) readFunc { return func() ([]sample.Frame, error) { return inForward, err } }
	for name, test := range map[string]struct {
		read       readFunc
		reused     bool
		triesAgain bool
		refused    bool
		reason     string
	}{
		"torn":       {read: failing(pystack.ErrTorn), triesAgain: true},
		"no Python":  {read: failing(python.ErrNotPython), triesAgain: true},
		"refused":    {read: failing(syscall.EPERM), refused: true},
		"too new":    {read: failing(pystack.UnknownVersionError{Version: pystack.Version{Major: 3, Minor: 15}}), triesAgain: true, reason: "Python 3.15"},
		"panic":      {read: func() ([]sample.Frame, error) { panic("odd") }, reason: "odd"},
		"pid reused": {read: failing(nil), reused: true},
	} {
		t.Run(name, func(t *testing.T) {
			tries := 0
			s := subjectOf(1, func() ([]sample.Frame, error) {
				tries++
				return test.read()
			})
			s.lives = func() bool { return !test.reused || tries == 0 }
			for minute := range 10 {
				if frames := s.read(time.Now().Add(time.Duration(minute) * time.Minute)); frames != nil {
					t.Fatalf("got %v", frames)
				}
			}
			var why sample.UnreadStack
			if unread := s.unread.Load(); unread != nil {
				why = *unread
			}
			reasonFits := strings.Contains(why.Reason, test.reason) && (why.Reason == "") == (test.reason == "")
			if tries > 1 != test.triesAgain || why.Refused != test.refused || !reasonFits {
				t.Errorf("%d tries, and %+v", tries, why)
			}
		})
	}
}

func TestWhoseStacksAreRead(t *testing.T) {
	h := newHost(t)
	h.look()
	const owner, other, root = 1000, 1001, 0
	for _, f := range h.collector.followed {
		f.UID = owner
	}
	for viewer, want := range map[int][]int{owner: {rank0, -loader, rank1}, root: {rank0, -loader, rank1}, other: nil} {
		w := &stackWatch{sampler: newSampler(), viewerUID: viewer, newSubject: func(id sample.ProcessID) *subject { return standing(id.PID, nil) }}
		w.choose(h.collector.followed)
		var got []int // workers are negative
		for _, r := range w.sampler.chosen() {
			got = append(got, r.rank.pid)
			for _, worker := range r.workers {
				got = append(got, -worker.pid)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("uid %d reads %v, want %v", viewer, got, want)
		}
	}
}

func TestSharedStacksAndPendingReadsAreBounded(t *testing.T) {
	s := newSampler()
	for line := range 2 * maxSharedFrames {
		s.keep(1, []sample.Frame{{Line: line}})
	}
	if len(s.shared.stacks) > maxSharedFrames || len(s.pending) > maxPendingReads {
		t.Errorf("%d stacks and %d reads are kept", len(s.shared.stacks), len(s.pending))
	}
}
