package local

import (
	"sync/atomic"
	"testing"
	"time"
)

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

func (r *slowReader[K, T]) rests() bool {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.current == nil
}

func TestSlowReadsKeepToTheirPeriodAndBudget(t *testing.T) {
	const seconds, subjects = 1000, 4
	for _, c := range []struct {
		cost     time.Duration
		min, max int64 // reads of each
	}{
		{0, 100, 100},
		{5 * time.Millisecond, 49, 52}, // what it earns, with the allowance kept
		{100 * time.Millisecond, 3, 4}, // that and the allowance
	} {
		var spent atomic.Int64
		var reads [subjects]atomic.Int64
		reader := newSlowReader[int, int64]("test", cpuBudget{perSecond: time.Millisecond, allowance: 300 * time.Millisecond})
		reader.cpuClock = func() time.Duration { return time.Duration(spent.Load()) }
		tasks := map[int]slowTask[int64]{}
		for i := range subjects {
			tasks[i] = slowTask[int64]{period: 10 * time.Second, read: func() int64 {
				spent.Add(int64(c.cost))
				return reads[i].Add(1)
			}}
		}
		began := time.Now()
		for second := range seconds {
			reader.schedule(began.Add(time.Duration(second)*time.Second), tasks)
			eventually(t, "rest", reader.rests)
		}
		for i := range subjects {
			if got := reader.latest(i).value; got < c.min || got > c.max {
				t.Errorf("at %v a read, subject %d was read %d times", c.cost, i, got)
			}
		}
		reader.schedule(began.Add(seconds*time.Second), nil)
		if !reader.latest(0).at.IsZero() {
			t.Error("a result outlasts its task")
		}
	}
}

func TestAStuckSlowReadHoldsUpNoLookAndIsNotRepeated(t *testing.T) {
	reader := newSlowReader[string, bool]("test", cpuBudget{perSecond: time.Second, allowance: time.Hour})
	release := make(chan bool)
	var stuckReads atomic.Int64
	tasks := map[string]slowTask[bool]{"stuck": {period: time.Second, read: func() bool {
		stuckReads.Add(1)
		return <-release
	}}}
	began := time.Now()
	reader.schedule(began, tasks)
	tasks["sound"] = slowTask[bool]{period: time.Second, read: func() bool { return true }}
	reader.schedule(began.Add(stuckAfter), tasks)
	eventually(t, "the other read", func() bool { return reader.latest("sound").value })
	reader.schedule(began.Add(3*stuckAfter), tasks)
	eventually(t, "rest", reader.rests)
	release <- true
	eventually(t, "the late result", func() bool { return reader.latest("stuck").value })
	if stuckReads.Load() != 1 || !reader.latest("stuck").at.Equal(began) {
		t.Errorf("%d reads, with the result %+v", stuckReads.Load(), reader.latest("stuck"))
	}
}

func TestOnlyTheFirstLookWaitsAndItsWaitsOverlap(t *testing.T) {
	const never = 24 * time.Hour
	newReader := func(read func() bool) *slowReader[int, bool] {
		reader := newSlowReader[int, bool]("test", cpuBudget{perSecond: time.Second, allowance: time.Hour})
		reader.schedule(time.Now(), map[int]slowTask[bool]{0: {read: read}})
		return reader
	}
	sound := newReader(func() bool { return true })
	sound.awaitFirst(never)
	if !sound.latest(0).value {
		t.Error("the first look has no result")
	}

	release := make(chan bool)
	defer close(release)
	stuck := newReader(func() bool { return <-release })
	stuck.firstScheduled = time.Now().Add(-never) // as after a wait for another reader
	stuck.awaitFirst(never)
	stuck.awaitFirst(2 * never)
	if stuck.rests() {
		t.Error("the stuck read has ended")
	}
}
