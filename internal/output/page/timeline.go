package page

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	maxColumns = 400
	// maxLabels is how many times, or epochs, a wide plot names.
	maxLabels = 8
	// minPercentApart keeps the labels of epochs, and of events, from covering each other.
	minPercentApart = 7
	// eventLetters name the events, on the plots and in their list.
	eventLetters = "abcdefghijklmnopqrstuvwxyz"
	day          = 24 * time.Hour
)

// timeline is the horizontal axis that a job's plots share.
type timeline struct {
	from, to time.Time
	step     time.Duration
	columns  int

	Times, Epochs []label
	Events        []marker
}

// marker is a line across a plot. Text is empty where its neighbour's stands for it too.
type marker struct {
	label
	Severity state.Severity
}

type event struct {
	state.Event
	Letter, Clock string
}

func newTimeline(from, to time.Time) *timeline {
	t := &timeline{from: from.Truncate(time.Second).In(to.Location()), to: to}
	span := to.Truncate(time.Second).Sub(t.from) + time.Second
	t.columns = min(int(span/time.Second), maxColumns)
	// Rounded up, so that the last column holds the last second.
	t.step = (span - 1) / time.Duration(t.columns) / time.Millisecond * time.Millisecond
	t.step += time.Millisecond
	t.markTimes(span)
	return t
}

// Width is that of a plot in the units of its paths.
func (t *timeline) Width() int { return 2 * t.columns }

func (t *timeline) columnsOf(history series.Series) []series.Range {
	return history.Columns(t.from, t.step, t.columns)
}

func (t *timeline) percentOf(at time.Time) float64 {
	return percent(at.Sub(t.from).Seconds(), t.step.Seconds()*float64(t.columns))
}

// tickPeriod is a round time of which span holds at most maxLabels.
func tickPeriod(span time.Duration) time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	for _, period := range []time.Duration{s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 15 * m, 30 * m, h, 2 * h, 3 * h, 6 * h, 12 * h} {
		if span <= period*maxLabels {
			return period
		}
	}
	return (span/maxLabels + day - 1).Truncate(day)
}

// markTimes goes by the wall clock, so that labels stay round across a change to summer time.
func (t *timeline) markTimes(span time.Duration) {
	period := tickPeriod(span)
	year, month, date := t.from.Date()
	for count := 0; ; count++ {
		at := time.Date(year, month, date, 0, 0, count*int(period/time.Second), 0, t.from.Location())
		if at.After(t.to) {
			break
		}
		if at.Before(t.from) {
			continue
		}
		format := "15:04"
		if period < time.Minute {
			format = time.TimeOnly
		} else if at.Format(format) == "00:00" {
			format = "Jan 2"
		}
		t.Times = append(t.Times, label{At: t.percentOf(at), Text: at.Format(format), Minor: count%2 == 1 && span > 4*period})
	}
}

// markEpochs names round numbers. The first that was watched is never among them, since it may have begun earlier.
func (t *timeline) markEpochs(epochs []state.Epoch) {
	stride := int(roundUp(max(float64(len(epochs))/maxLabels, 1)))
	for i := 1; i < len(epochs); i++ {
		e := epochs[i]
		at := t.percentOf(e.Started)
		isCrowded := len(t.Epochs) > 0 && at-t.Epochs[len(t.Epochs)-1].At < minPercentApart
		if e.Number/stride != epochs[i-1].Number/stride && !isCrowded && !e.Started.Before(t.from) {
			t.Epochs = append(t.Epochs, label{At: at, Text: "e" + strconv.Itoa(e.Number), Minor: len(t.Epochs)%2 == 1})
		}
	}
}

// markEvents keeps the gravest and the latest, if there are more than letters.
func (t *timeline) markEvents(events []state.Event) capped[event] {
	all := list.Map(events, func(e state.Event) event { return event{Event: e, Clock: humanize.Clock(e.At, t.to)} })
	if len(all) > len(eventLetters) {
		slices.Reverse(all)
		slices.SortStableFunc(all, func(a, b event) int { return cmp.Compare(b.Severity, a.Severity) })
	}
	kept := capList(all, len(eventLetters), "event")
	slices.SortStableFunc(kept.Items, func(a, b event) int { return a.At.Compare(b.At) })
	for i := range kept.Items {
		kept.Items[i].Letter = eventLetters[i : i+1]
		t.mark(kept.Items[i])
	}
	return kept
}

// mark takes events in order. One that is close to the last label joins it, as in "a–c".
func (t *timeline) mark(e event) {
	if t.from.Sub(e.At) > t.step {
		return
	}
	next := marker{label{At: t.percentOf(e.At), Text: e.Letter}, e.Severity}
	for i, last := range slices.Backward(t.Events) {
		if last.Text == "" {
			continue
		}
		if next.At-last.At < minPercentApart {
			t.Events[i].Text = last.Text[:1] + "–" + e.Letter
			next.Text = ""
		}
		break
	}
	t.Events = append(t.Events, next)
}
