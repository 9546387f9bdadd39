package deadline

import (
	"testing"
	"time"
)

func TestWithin(t *testing.T) {
	if got, ok := Within(time.Minute, func() int { return 7 }); got != 7 || !ok {
		t.Errorf("quick work: got %d, %v", got, ok)
	}
	stalled := make(chan int)
	defer close(stalled)
	if got, ok := Within(time.Millisecond, func() int { return <-stalled + 7 }); got != 0 || ok {
		t.Errorf("stalled work: got %d, %v", got, ok)
	}
}
