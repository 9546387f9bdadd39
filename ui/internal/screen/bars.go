package screen

import (
	"fmt"
	"slices"
	"time"

	"charm.land/bubbles/v2/key"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// barsHeight is the header and the key bar.
const barsHeight = 2

// betweenBars puts as much of a body as fits between the header and the key bar. A tiny pane has only the body.
func (sc *Scene) betweenBars(body []string, hints []key.Binding) []string {
	if sc.height <= barsHeight {
		return body[:min(len(body), sc.height)]
	}
	bars := sc.Render([]*draw.Line{sc.header(), sc.keyBar(hints, false)}, sc.width)
	lines := make([]string, sc.height)
	last := sc.height - 1
	lines[0] = bars[0]
	copy(lines[1:last], body)
	lines[last] = bars[1]
	return lines
}

// waiting is the body of any page until there is a State.
func (sc *Scene) waiting() []*draw.Line {
	return []*draw.Line{new(draw.Line), draw.Text(draw.Muted, " Waiting for the first answer"+sc.Ellipsis)}
}

func (sc *Scene) header() *draw.Line {
	status := sc.status()
	l := draw.Text(draw.Accent, " ddptop")
	const gap = 2
	freeWidth := sc.width - l.Width() - status.Width() - 2*gap
	if free := sc.freeGPUs(freeWidth); free.Width() > 0 && free.Width() <= freeWidth {
		status = free.Space(gap).Join(status)
	}
	room := sc.width - status.Width()
	for i, fact := range sc.hostFacts() {
		next := draw.Text(draw.Muted, " "+sc.Dot+" "+fact)
		if i == 0 {
			next = draw.Text(draw.Strong, "  "+fact)
		}
		if l.Width()+next.Width()+gap > room {
			break
		}
		l.Join(next)
	}
	return l.Cut(max(room-1, 0), "").PadTo(room).Join(status)
}

func (sc *Scene) hostFacts() []string {
	if sc.State == nil || len(sc.Hosts) == 0 {
		return nil
	}
	models := humanize.Models(sc.State, sc.Times)
	if len(sc.Hosts) > 1 {
		return []string{humanize.Count(len(sc.Hosts), "host"), models}
	}
	h := sc.Hosts[0]
	facts := []string{h.Name, models}
	if h.Driver != "" {
		facts = append(facts, "driver "+h.Driver)
	}
	if cpu, known := h.Load.CPUPercent.Get(); known {
		facts = append(facts, "cpu "+humanize.Percent(cpu))
	}
	if tight := sc.tightRAM(); tight != "" {
		facts = append(facts, tight)
	} else if total, known := h.Load.RAMTotalBytes.Get(); known && h.Load.RAMUsedBytes.Known() {
		facts = append(facts, fmt.Sprintf("ram %d/%d GiB", wholeGiB(h.Load.RAMUsedBytes.Or(0)), wholeGiB(total)))
	}
	if h.CUDA != "" {
		facts = append(facts, "CUDA "+h.CUDA)
	}
	return facts
}

// wholeGiB rounds to the nearest.
func wholeGiB(bytes int64) int64 { return (bytes + sample.GiB/2) / sample.GiB }

// status says whether the figures can be trusted to be current. Its clock is the Sample's, never the wall's.
func (sc *Scene) status() *draw.Line {
	l := new(draw.Line)
	if sc.State != nil && sc.Origin == sample.FromSimulation {
		l.Add(draw.Warning, "simulated ")
	}
	if sc.stale > 0 && sc.cause == SlowDriver {
		return l.Add(draw.Warning, "slow driver, "+humanize.Span(sc.stale))
	}
	if sc.stale > 0 {
		l.Add(draw.Alarm, " STALE "+humanize.Span(sc.stale)+" ")
		if sc.width >= 80 && sc.cause == SilentDriver {
			l.Add(draw.Critical, " the driver does not answer")
		}
		return l
	}
	if sc.State == nil {
		return l
	}
	clock := sc.Time.Format(time.TimeOnly)
	switch {
	case sc.replay:
		return l.Add(draw.Badge, " replay ").Add(draw.Strong, " "+sc.Time.Format("Jan 2 ")+clock)
	case sc.rewound:
		return l.Add(draw.Badge, " "+humanize.Span(sc.behind)+" ago ").Add(draw.Strong, " "+clock)
	case sc.paused:
		return l.Add(draw.Badge, " paused ").Add(draw.Strong, " "+clock)
	}
	return l.Add(draw.Good, sc.Live+" ").Add(draw.Muted, clock)
}

// quietNotes say what ddptop cannot do or see, the most pressing first.
func (sc *Scene) quietNotes() []string {
	var notes []string
	if sc.notice != "" {
		notes = append(notes, sc.notice)
	}
	return slices.Concat(notes, sc.Problems, sc.limits())
}

// quietLine has the first of the quiet notes, of which there must be one. The help lists the rest.
func (sc *Scene) quietLine() *draw.Line {
	notes := sc.quietNotes()
	l := draw.Text(draw.Muted, " i "+notes[0])
	if len(notes) > 1 || l.Width() > sc.width {
		return sc.endWith(l, draw.Faint, keyHelp.label+" for more")
	}
	return l
}

// endWith appends a phrase, and cuts what stands before it so that the whole fits the pane.
func (sc *Scene) endWith(l *draw.Line, style draw.Style, phrase string) *draw.Line {
	end := draw.Text(style, " "+phrase)
	return l.Cut(sc.width-end.Width(), sc.Ellipsis).Join(end)
}

func (sc *Scene) limits() []string {
	var limits []string
	for _, h := range sc.Hosts {
		for _, limit := range h.Limits {
			if !slices.Contains(limits, limit) {
				limits = append(limits, limit)
			}
		}
	}
	return limits
}

// keyBar shows each hint that still fits, unless there is something more pressing to say. The key bar of bubbles'
// help would stop at the first that does not, and has no right end.
func (sc *Scene) keyBar(hints []key.Binding, withStatus bool) *draw.Line {
	if sc.message != "" {
		return draw.Text(draw.Strong, " "+sc.message)
	}
	end := sc.spellHint(keyHelp.hint("help")).Join(sc.spellHint(keyQuit.hint("quit")))
	if withStatus {
		end = sc.status()
	}
	room := sc.width - end.Width()
	l := new(draw.Line)
	for _, hint := range hints {
		next := sc.spellHint(hint)
		if l.Width()+next.Width() <= room {
			l.Join(next)
		}
	}
	return l.PadTo(room).Join(end)
}

func (sc *Scene) spellHint(hint key.Binding) *draw.Line {
	label := hint.Help().Key
	switch label {
	case upDownLabel:
		label = sc.Up + sc.Down
	case leftRightLabel:
		label = sc.Left + sc.Right
	}
	return draw.Text(draw.Accent, " "+label).Add(draw.Muted, " "+hint.Help().Desc+" ")
}
