package list

import "testing"

func TestAQueueKeepsItsOrderWhileItSlidesAndWidens(t *testing.T) {
	var q Queue[int]
	oldest := 0
	for item := range 500 {
		q.Push(item)
		if item%3 == 0 {
			if got := q.Pop(); got != oldest {
				t.Fatalf("got %d, want %d", got, oldest)
			}
			oldest++
		}
		if q.Len() != item+1-oldest {
			t.Fatalf("%d items after %d", q.Len(), item)
		}
	}
}
