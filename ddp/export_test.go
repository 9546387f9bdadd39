package ddp

import "github.com/ddptop/ddptop/ddp/internal/detect"

// NewTrackerOf returns a Tracker that runs these kinds, in this order.
func NewTrackerOf(kinds []detect.Kind) *Tracker {
	t := NewTracker()
	t.kinds = kinds
	return t
}
