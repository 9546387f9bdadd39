package screen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// remarks are the notes on a rank, shortened to fit, the least important first. With none, they say what it is not doing.
func (t *table) remarks(j *state.Job, r *state.Rank, notes []state.Note, room int) *draw.Line {
	l := t.shortenNotes(notes, len(notes))
	for clauseAt := len(notes) - 1; clauseAt >= -1 && l.Width() > room; clauseAt-- {
		l = t.shortenNotes(notes, clauseAt)
	}
	for kept := len(notes) - 1; kept > 0 && l.Width() > room; kept-- {
		l = t.shortenNotes(notes[:kept], -1)
	}
	if l.Width() == 0 && r.Bytes == opt.Of[int64](0) {
		return l.Add(draw.Muted, "no GPU yet")
	}
	idle, isLong := t.LongIdle(j, r)
	if !isLong {
		return l
	}
	for _, words := range []string{"idle for " + humanize.Span(idle), "idle " + humanize.Span(idle), "idle"} {
		longer := l.Clone().Gap(t.gap).Add(draw.Warning, words)
		if longer.Width() <= room {
			return longer
		}
	}
	return l
}

// strayBurden is the note for the rank whose card pays for the strays.
func strayBurden(g *state.GPU) (state.Note, bool) {
	count := 0
	for _, held := range g.Holdings {
		if held.Use == state.Stray && held.Bytes.Known() {
			count++
		}
	}
	if count == 0 {
		return state.Note{}, false
	}
	note := fmt.Sprintf("+%s here, %s", humanize.Count(count, "stray"), humanize.Size(g.Bytes(state.Stray)))
	return state.Note{Severity: state.Warning, Traits: state.Traits{Elsewhere: true}, Place: state.Place{Note: note}}, true
}

// shortenNotes cuts the note at clauseAt to its first clause, and those after it to their first word.
func (t *table) shortenNotes(notes []state.Note, clauseAt int) *draw.Line {
	l := new(draw.Line)
	for i, n := range notes {
		content := n.Note
		if i == clauseAt {
			content, _, _ = strings.Cut(content, ",")
		} else if i > clauseAt {
			content = headword(content)
		}
		style := draw.StyleOf(n.Severity)
		if n.Traits.Elsewhere {
			style = draw.Stray
		}
		l.Gap(t.gap).Add(style, content)
	}
	return l
}

// headword is a note's first word, or its first two if it starts with a number or with "likely".
func headword(note string) string {
	parts := strings.SplitN(note, " ", 3)
	if len(parts) > 1 && (strings.HasPrefix(note, "+") || parts[0] == "likely") {
		return parts[0] + " " + parts[1]
	}
	return parts[0]
}

// worstNote is the worst that is said of a rank's own figures, and false if nothing is. What it holds elsewhere
// does not count: nearly every rank has a stray, or none has.
func worstNote(notes []state.Note) (state.Severity, bool) {
	at := slices.IndexFunc(notes, func(n state.Note) bool { return !n.Traits.Elsewhere })
	if at < 0 {
		return state.Info, false
	}
	return notes[at].Severity, true
}

// plotStyle is the colour of a rank's plots: that of a warning about it, or else the usual one.
func plotStyle(notes []state.Note, usual draw.Style) draw.Style {
	worst, _ := worstNote(notes)
	if worst > state.Info {
		return draw.StyleOf(worst)
	}
	return usual
}

// memoryStyle is plotStyle for a rank's memory, which being slow, stuck, lost or short of RAM leaves ordinary.
func memoryStyle(notes []state.Note, usual draw.Style) draw.Style {
	isOfSize := func(n state.Note) bool { return !n.Traits.OfSpeed && !n.Traits.OfFailure && !n.Traits.OfHostRAM }
	return plotStyle(list.Filter(notes, isOfSize), usual)
}
