package screen

import (
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// wrappedFinding is one finding's sentence and advice, and how much of them there is room for.
type wrappedFinding struct {
	oneLine *draw.Line
	summary []*draw.Line
	advice  [][]*draw.Line
	// target is what a click on it selects.
	target        rowKey
	aboutSelected bool

	whole       bool // else there is room only for oneLine
	adviceShown int
}

func (sc *Scene) wrapFinding(f state.Finding) *wrappedFinding {
	lead := severityGutter(f.Severity)
	if sc.width >= narrowWidth {
		lead.Space(1)
	}
	style := draw.Plain
	if f.Severity == state.Info {
		style = draw.Muted
	}
	wrapped := &wrappedFinding{
		oneLine:       lead.Clone().Add(style, f.Summary),
		summary:       draw.Wrapped(lead.Clone(), style, f.Summary, sc.width),
		aboutSelected: sc.isAboutSelected(f),
	}
	if sc.Job(f.JobID) != nil || f.Traits.OfGPU {
		wrapped.target = sc.worstRankOf(f)
	}
	for _, advice := range f.Advice {
		bullet := draw.Indent(lead.Width()).Add(draw.StyleOf(f.Severity), sc.Bullet+" ")
		wrapped.advice = append(wrapped.advice, draw.Wrapped(bullet, draw.Muted, advice, sc.width))
	}
	return wrapped
}

// abridge keeps a death to its sentence and the start of its first advice. The details have the whole.
func (f *wrappedFinding) abridge(sc *Scene) {
	const (
		usualLines = 4
		// minAdviceCells holds any advice of ddptop's own, so that only a quoted error is cut.
		minAdviceCells = 240
	)
	if len(f.advice) == 0 {
		return
	}
	lines := f.advice[0]
	maxLines := max(usualLines-len(f.summary), minAdviceCells/max(sc.width, 1), 1)
	if len(lines) > maxLines {
		lines = lines[:maxLines]
		sc.endWith(lines[maxLines-1], draw.Faint, keyEnter.label+" for more")
	}
	f.advice = [][]*draw.Line{lines}
}

// isAboutSelected reports whether a finding concerns the selected rank, or its GPU.
func (sc *Scene) isAboutSelected(f state.Finding) bool {
	r := sc.rank
	if r == nil {
		return false
	}
	return slices.ContainsFunc(f.Where, func(p state.Place) bool {
		isTheRank := f.JobID == sc.job.ID && p.Rank.Or(0) == r.Number
		onItsGPU := !r.Gone && p.Host == r.Host && slices.Contains(r.GPUs, p.GPU.Or(-1))
		return isTheRank || onItsGPU && !f.Traits.TellsOfEnd
	})
}

func (f *wrappedFinding) lines() []*draw.Line {
	if !f.whole {
		return []*draw.Line{f.oneLine}
	}
	return slices.Concat(f.summary, slices.Concat(f.advice[:f.adviceShown]...))
}

// takeAdvice shows up to so many pieces of advice, each whole or not at all.
func (f *wrappedFinding) takeAdvice(room *budget, pieces int) {
	for f.whole && f.adviceShown < min(pieces, len(f.advice)) {
		fits := room.take(len(f.advice[f.adviceShown]))
		if !fits {
			return
		}
		f.adviceShown++
	}
}

// findingsPanel grows into the room that the planner gives it, step by step.
type findingsPanel struct {
	shown  []*wrappedFinding
	hidden int
}

// takeSentences gives each finding a line, and then the whole of its sentence.
func takeSentences(sc *Scene, room *budget, maxLines int) findingsPanel {
	count := room.upTo(min(len(sc.findings), maxLines))
	p := findingsPanel{hidden: len(sc.findings) - count}
	spent := count
	for _, f := range sc.findings[:count] {
		wrapped := sc.wrapFinding(f)
		if f.Traits.TellsOfEnd {
			wrapped.abridge(sc)
		}
		more := len(wrapped.summary) - 1
		if spent+more <= maxLines {
			wrapped.whole = room.take(more)
		}
		if wrapped.whole {
			spent += more
		}
		p.shown = append(p.shown, wrapped)
	}
	return p
}

// takeCurrentAdvice is for the selected rank's worst finding, or else the worst of all.
func (p findingsPanel) takeCurrentAdvice(room *budget, pieces int) {
	if len(p.shown) == 0 {
		return
	}
	at := slices.IndexFunc(p.shown, func(f *wrappedFinding) bool { return f.aboutSelected })
	p.shown[max(at, 0)].takeAdvice(room, pieces)
}

func (p findingsPanel) takeAllAdvice(room *budget, pieces int) {
	for _, f := range p.shown {
		f.takeAdvice(room, pieces)
	}
}

func (p findingsPanel) addTo(out *sheet, sc *Scene) {
	if len(p.shown) == 0 {
		return
	}
	out.startSection()
	for _, f := range p.shown {
		for _, l := range f.lines() {
			out.addClickable(l, f.target)
		}
	}
	if p.hidden > 0 {
		last := len(out.lines) - 1
		out.lines[last] = sc.endWith(out.lines[last].Clone(), draw.Accent, "+"+strconv.Itoa(p.hidden)+" more")
	}
}

// eventLines has the latest events, the newest first.
func (sc *Scene) eventLines(count int) []*draw.Line {
	lines := []*draw.Line{sc.Ruled(draw.Text(draw.Strong, " Events"), new(draw.Line), sc.width)}
	for _, e := range slices.Backward(sc.Events[len(sc.Events)-count:]) {
		l := draw.Text(draw.Muted, " "+humanize.Clock(e.At, sc.Time)+" ")
		if e.Severity > state.Info {
			l.Add(draw.StyleOf(e.Severity), e.Severity.Mark()+" ")
		}
		lines = append(lines, l.Add(draw.Muted, e.Text))
	}
	return lines
}
