package list

// Queue holds a window that slides, and allocates only when that widens. The zero Queue is empty.
type Queue[T any] struct {
	ring         []T
	first, count int
}

// Len is the number of its items.
func (q *Queue[T]) Len() int { return q.count }

// Oldest returns the item that was pushed first. There must be one.
func (q *Queue[T]) Oldest() T { return q.ring[q.first] }

// Pop removes the oldest item and returns it.
func (q *Queue[T]) Pop() T {
	oldest := q.Oldest()
	q.first = (q.first + 1) % len(q.ring)
	q.count--
	return oldest
}

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	if q.count == len(q.ring) {
		wider := make([]T, q.count+q.count/4+8)
		copied := copy(wider, q.ring[q.first:])
		copy(wider[copied:], q.ring[:q.first])
		q.ring = wider
		q.first = 0
	}
	q.ring[(q.first+q.count)%len(q.ring)] = item
	q.count++
}
