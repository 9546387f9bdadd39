package figure

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/series"
)

// History holds the past of each figure of one host, GPU or rank. The zero History is empty.
type History struct {
	series []series.Series // by position
}

// NewHistory returns a History to which the figures of one scope can be added.
func NewHistory(scope Scope) History {
	var h History
	for _, f := range All(scope) {
		if f.Detail > 0 {
			h.series = append(h.series, series.New(f.Detail))
		}
	}
	return h.Snapshot() // without the room that append left
}

// Of returns the past of one figure, which must be of the History's scope.
func (h History) Of(id ID) series.Series {
	if h.series == nil || Get(id).Detail == 0 {
		return series.Series{}
	}
	return h.series[Get(id).position]
}

// Add records a value, which holds until the next one or a Break.
func (h History) Add(f *Figure, at time.Time, value opt.Value[int64]) {
	if f.Detail == 0 {
		return
	}
	number, known := value.Get()
	if !known {
		h.series[f.position].Break()
		return
	}
	if f.grain > 0 {
		number = (number + f.grain/2) / f.grain * f.grain
	}
	h.series[f.position].Add(at, number)
}

// Break says that every figure is unknown until its next value.
func (h History) Break() {
	for i := range h.series {
		h.series[i].Break()
	}
}

// Snapshot returns a History that later values do not change.
func (h History) Snapshot() History { return History{slices.Clone(h.series)} }

// Rewind sets a field to what the figure was at an earlier time. One that has no history stays as it is.
func (h History) Rewind(f *Figure, field Field, to time.Time) {
	if f.Detail == 0 {
		return
	}
	then := h.Of(f.ID).At(to)
	value := (then.Low + then.High) / 2
	switch f.Recalled {
	case Peak:
		value = then.High
	case Trough:
		value = then.Low
	case Middle:
	}
	field.Set(opt.If(value, then.Known))
}
