package screen

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	// minHeightForSecondLine is that of a pane in which a second line for a job costs no rank its row.
	minHeightForSecondLine = 20
	// usualProgressWidth stands for the real one wherever the layout must not move with the counters.
	usualProgressWidth = 68
)

// hasRoomForProgress is true where a second line for every job leaves room for the bars, two findings and a chart.
func (sc *Scene) hasRoomForProgress(jobs []*state.Job) bool {
	const otherLines = 14
	rows := 0
	for _, j := range jobs {
		if j.End == nil && !j.Lone {
			rows += 2 + min(len(j.Ranks), maxUnfoldedRanks)
		}
	}
	return sc.height >= minHeightForSecondLine && rows+otherLines <= sc.height
}

// listJobLines adds a job's line, and under it its progress and what would cut its arguments there.
func (sc *Scene) listJobLines(j *state.Job) {
	const usualFactsWidth = 40 // the badge, the rule, the owner, the size and the age
	comparison := sc.comparison(j)
	progressBelow := sc.roomForProgress && j.End == nil && j.Progress.Known()
	comparisonBelow := comparison != nil && sc.height >= minHeightForSecondLine &&
		(progressBelow || humanize.Width(j.Title)+usualFactsWidth+comparison.Width() > sc.width)
	form := jobLineForm{progressBelow: progressBelow, comparisonBelow: comparisonBelow}
	sc.addRow(row{line: func(t *table) *draw.Line { return t.jobLine(j, form) }})

	indent := humanize.Width(j.Label) + len("   ")
	// By the usual width, since a row that came and went with the counters would shake the screen.
	shareLine := progressBelow && comparisonBelow && indent+usualProgressWidth+comparison.Width() < sc.width
	if progressBelow {
		sc.addRow(row{line: func(t *table) *draw.Line {
			if !shareLine {
				return draw.Indent(indent).Join(t.progress(j, t.width-indent))
			}
			room := t.width - comparison.Width()
			return draw.Indent(indent).Join(t.progress(j, room-indent-t.gap)).PadTo(room).Join(comparison)
		}})
	}
	if comparisonBelow && !shareLine {
		sc.addRow(row{line: func(t *table) *draw.Line {
			if indent+comparison.Width() > t.width {
				return draw.Indent(indent).Join(t.briefComparison(j))
			}
			return draw.Indent(indent).Join(comparison)
		}})
	}
}

// progress has as much of a living job's epoch, step, rate, loss and time left as fits.
func (sc *Scene) progress(j *state.Job, room int) *draw.Line {
	l := new(draw.Line)
	for _, phrase := range sc.progressFacts(j) {
		longer := l.Clone()
		if l.Width() > 0 {
			longer.Add(draw.Muted, " "+sc.Dot+" ")
		}
		longer.Add(draw.Plain, phrase)
		if longer.Width() > room {
			break
		}
		l = longer
	}
	return l
}

// progressFacts has none for an ended job, whose end says where it was.
func (sc *Scene) progressFacts(j *state.Job) []string {
	if j.End != nil {
		return nil
	}
	return humanize.ProgressFacts(sc.ProgressOf(j))
}

// comparison sets a job beside the last run of its script. It is nil where there is none.
func (sc *Scene) comparison(j *state.Job) *draw.Line {
	if j.Previous == nil {
		return nil
	}
	return draw.Text(draw.Plain, humanize.AgainstPrevious(j, sc.Time))
}

// briefComparison is of the peak alone.
func (sc *Scene) briefComparison(j *state.Job) *draw.Line {
	ofPeak, _, _ := strings.Cut(humanize.AgainstPrevious(j, sc.Time), ",")
	return draw.Text(draw.Plain, ofPeak)
}

// jobLineForm is what stands under a job's line.
type jobLineForm struct {
	progressBelow, comparisonBelow bool
	folded                         bool // nothing does, not even its ranks
}

// fact is a phrase on the right of a job's line.
type fact struct {
	// brief is worth cutting the arguments for. It is nil if nothing of the fact is.
	brief *draw.Line
	// whole is shown where it leaves the arguments whole.
	whole *draw.Line
}

// jobFacts are in the order of the line, and so of their worth. The owner is first, and always stays.
func (t *table) jobFacts(j *state.Job, form jobLineForm) []fact {
	var facts []fact
	comparison := t.comparison(j)
	withComparison := comparison != nil && !form.comparisonBelow
	if who := t.jobOwner(j); who.name != "" {
		name := draw.Text(t.spellOwner(who))
		facts = append(facts, fact{name, name})
	}
	status := draw.Text(draw.Muted, humanize.JobStatus(j, t.Time))
	switch {
	case j.Origin == sample.FromTrainingLog: // its times and its peak are unknown
		facts = append(facts, fact{status, status})
	case j.End != nil:
		style := draw.Muted
		if j.End.Cause.Failed() {
			style = draw.Critical
		}
		outcome := draw.Text(style, humanize.OutcomeOf(j.End.Verdict))
		when := " at " + humanize.Clock(j.End.At, t.Time) + " after " + humanize.Span(j.End.At.Sub(j.Started))
		if form.folded {
			peak := draw.Text(draw.Muted, "peak "+size(j.PeakBytes()))
			facts = append(facts, fact{peak, peak})
		}
		facts = append(facts, fact{outcome, outcome.Clone().Add(draw.Muted, when)})
	case j.Phase != state.Running:
		facts = append(facts, fact{status, status})
	}
	if withComparison && j.End == nil {
		facts = append(facts, fact{t.briefComparison(j), comparison})
	}
	if !form.progressBelow {
		for i, phrase := range t.progressFacts(j) {
			f := fact{whole: draw.Text(draw.Plain, phrase)}
			if i == 0 {
				f.brief = f.whole
			}
			facts = append(facts, f)
		}
	}
	facts = append(facts, t.ramFacts(j)...)
	facts = append(facts, fact{whole: draw.Text(draw.Muted, humanize.JobSize(j))})
	if j.Phase == state.Running && status.Width() > 0 {
		facts = append(facts, fact{whole: status})
	}
	if j.End != nil {
		if withComparison {
			facts = append(facts, fact{whole: comparison})
		}
		return facts
	}
	for _, phrase := range humanize.JobSetting(j) {
		facts = append(facts, fact{whole: draw.Text(draw.Muted, phrase)})
	}
	scale := t.memoryOf(j).scale
	phrase := fmt.Sprintf("scale %d-%.0f GiB", scale.Low/sample.GiB, float64(scale.High)/float64(sample.GiB))
	return append(facts, fact{whole: draw.Text(draw.Muted, phrase)})
}

// jobLine has the command on the left, and on the right the facts that there is room for.
func (t *table) jobLine(j *state.Job, form jobLineForm) *draw.Line {
	const minCommandWidth = 16
	const untitled = "job"
	badge := draw.Text(draw.Badge, " "+j.Label+" ")
	if form.folded {
		badge = draw.Text(draw.Muted, " "+j.Label+" ")
	}
	commandWidth := humanize.Width(cmp.Or(j.Title, untitled))
	separator := draw.Text(draw.Muted, " "+t.Dot+" ")
	room := t.width - badge.Width() - 1 - draw.MinRuleWidth + separator.Width() // the first fact has no separator

	facts := t.jobFacts(j, form)
	shown := make([]*draw.Line, len(facts))
	for i, f := range facts {
		if f.brief != nil && (i == 0 || separator.Width()+f.brief.Width() <= room-min(commandWidth, minCommandWidth)) {
			shown[i] = f.brief
			room -= separator.Width() + f.brief.Width()
		}
	}
	for i, f := range facts {
		more := separator.Width() + f.whole.Width()
		if shown[i] != nil {
			more = f.whole.Width() - shown[i].Width()
		}
		if more <= room-commandWidth {
			shown[i] = f.whole
			room -= more
		} else if f.brief == nil {
			break
		}
	}

	legend := new(draw.Line)
	for _, phrase := range shown {
		if phrase == nil {
			continue
		}
		if legend.Width() > 0 {
			legend.Join(separator)
		}
		legend.Join(phrase)
	}
	style := draw.Strong
	if j.End != nil && !j.End.Cause.Failed() {
		style = draw.Muted
	}
	return t.Ruled(badge.Space(1).Join(t.fitTitle(style, j, untitled, room)), legend, t.width)
}
