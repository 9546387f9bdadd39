package deadline

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func TestStuckCallIsMadeOnceAndItsAnswerTaken(t *testing.T) {
	calls := NewCalls[string, int](NewBudget(time.Millisecond))
	stalled := make(chan int)
	var made atomic.Int32
	work := func() int {
		made.Add(1)
		return <-stalled
	}
	for range 5 {
		_, late := calls.Get("a", work)
		_, fresh := calls.GetFresh("a", work)
		if blocked := calls.Sweep(); late || fresh || !slices.Equal(blocked, []string{"a"}) {
			t.Fatalf("answered %v and %v, with %v blocked", late, fresh, blocked)
		}
	}
	stalled <- 7
	got, answered := calls.Get("a", work)
	for !answered {
		time.Sleep(time.Millisecond)
		got, answered = calls.Get("a", work)
	}
	if got != 7 || made.Load() != 1 || len(calls.late) != 0 {
		t.Errorf("got %d from %d calls, and %d are kept", got, made.Load(), len(calls.late))
	}
}

func TestAnswerThatNobodyWantsIsDropped(t *testing.T) {
	calls := NewCalls[string, int](NewBudget(time.Millisecond))
	stalled := make(chan int)
	calls.Get("a", func() int { return <-stalled })
	close(stalled)
	for len(calls.Sweep()) > 0 {
		time.Sleep(time.Millisecond)
	}
	calls.Sweep()
	if len(calls.late) != 0 {
		t.Error("it is kept")
	}
}

func TestManyMissesShareOneWait(t *testing.T) {
	budget := NewBudget(time.Hour)
	var total time.Duration
	for range 1000 {
		total += budget.nextWait()
		budget.misses++
		budget.lastMiss = time.Now()
	}
	if total >= 2*time.Hour {
		t.Errorf("they cost %v", total)
	}
	budget.lastMiss = time.Now().Add(-2 * time.Hour)
	if wait := budget.nextWait(); wait != time.Hour {
		t.Errorf("after a quiet spell the wait is %v", wait)
	}
}
