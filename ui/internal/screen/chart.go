package screen

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// chart draws the selected job's ranks, for the figure that the scale is of.
func (sc *Scene) chart(scale draw.Scale, height int) []*draw.Line {
	ordinary, marked := sc.traces(scale.Figure)
	return sc.Chart(draw.Chart{
		State: sc.State, Job: sc.job, Scale: scale, Title: sc.chartTitle(scale.Figure),
		Ordinary: ordinary, Marked: marked,
		ClockTimes: sc.isPast() || sc.job.End != nil,
		Width:      sc.width, Height: height,
	})
}

func (sc *Scene) chartTitle(id figure.ID) *draw.Line {
	what := figure.Get(id).Unit.Symbol
	if id != figure.RankMemory { // which is what the rows are about
		what = figure.Get(id).Title + ", " + what
	}
	if sc.job.Lone {
		return draw.Text(draw.Muted, " "+what+" of pid "+humanize.RankPID(&sc.job.Ranks[0]))
	}
	return draw.Text(draw.Strong, " "+sc.job.Label).Add(draw.Muted, "  "+what+" per rank")
}

// traces returns the ordinary ranks, and those to draw on top of them, the selected one last.
func (sc *Scene) traces(id figure.ID) (ordinary, marked []draw.Trace) {
	var selected []draw.Trace
	for i := range sc.job.Ranks {
		r := &sc.job.Ranks[i]
		notes := sc.notes.Of(sc.job, r)
		_, isOutlier := worstNote(notes)
		t := draw.Trace{Rank: r, Style: draw.Peer}
		if id == figure.RankMemory && !sc.rewound { // only the latest forecast is kept
			t.FullAt = forecast(notes, sc.Time)
		}
		if isOutlier {
			t.Style = plotStyle(notes, draw.Own)
		}
		switch {
		case r == sc.rank:
			t.Style = plotStyle(notes, draw.Accent)
			selected = append(selected, t)
		case isOutlier && len(marked) < draw.MaxChartLines:
			marked = append(marked, t)
		default:
			ordinary = append(ordinary, t)
		}
	}
	// Where every rank is flagged, only the selected one is in the finding's colour, or none would stand out.
	if len(ordinary) == 0 {
		for i, t := range marked {
			marked[i] = draw.Trace{Rank: t.Rank, Style: draw.Peer}
		}
	}
	return ordinary, append(marked, selected...)
}

// forecast is when the worst note that looks ahead has the card full, or zero.
func forecast(notes []state.Note, now time.Time) time.Time {
	for _, note := range notes {
		if note.FullAt.After(now) {
			return note.FullAt
		}
	}
	return time.Time{}
}
