package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

func (m *model) header(sc *scene) *line {
	l, status := text(accent, " ddptop"), m.status(sc)
	for i, fact := range sc.hostFacts() {
		next := text(muted, " "+sc.dot+" "+fact)
		if i == 0 {
			next = text(strong, "  "+fact)
		}
		if l.width+next.width+status.width+2 > sc.width {
			break
		}
		l.join(next)
	}
	return l.cut(max(sc.width-status.width-1, 0), "").padTo(sc.width - status.width).join(status)
}

func (sc *scene) hostFacts() []string {
	if sc.State == nil || len(sc.Hosts) == 0 {
		return nil
	}
	if len(sc.Hosts) > 1 {
		return []string{humanize.Count(len(sc.Hosts), "host"), humanize.Models(sc.State, sc.times)}
	}
	h := sc.Hosts[0]
	facts := []string{h.Name, humanize.Models(sc.State, sc.times)}
	if h.Driver != "" {
		facts = append(facts, "driver "+h.Driver)
	}
	if cpu, known := h.Load.CPUPercent.Get(); known {
		facts = append(facts, "cpu "+humanize.Percent(cpu))
	}
	if total, known := h.Load.RAMTotalBytes.Get(); known {
		facts = append(facts, fmt.Sprintf("ram %d/%d GiB", h.Load.RAMUsedBytes.Or(0)/sample.GiB, total/sample.GiB))
	}
	if h.CUDA != "" {
		facts = append(facts, "CUDA "+h.CUDA)
	}
	return facts
}

// status says whether the figures can be trusted to be current. Its clock is the Sample's, never the wall's.
func (m *model) status(sc *scene) *line {
	l := new(line)
	if sc.State != nil && sc.Origin == sample.FromSimulation {
		l.add(warning, "simulated ")
	}
	if m.stale > 0 {
		l.add(alarm, " STALE "+humanize.Span(m.stale)+" ")
		if sc.width >= 80 {
			l.add(critical, " the driver does not answer")
		}
		return l
	}
	if sc.State == nil {
		return l
	}
	clock := sc.Time.Format(time.TimeOnly)
	switch {
	case m.isReplay():
		return l.add(badge, " replay ").add(strong, " "+sc.Time.Format("Jan 2 ")+clock)
	case !m.cursor.IsZero():
		return l.add(badge, " "+humanize.Span(m.latest.Time.Sub(sc.Time))+" ago ").add(strong, " "+clock)
	case m.frozen != nil:
		return l.add(badge, " paused ").add(strong, " "+clock)
	}
	return l.add(good, sc.live+" ").add(muted, clock)
}

// quietLine is the one line for what ddptop cannot see or do. The help lists it all.
func (m *model) quietLine(sc *scene) *line {
	notes := sc.limits()
	if m.notice != "" {
		notes = slices.Insert(notes, 0, m.notice)
	}
	if len(notes) == 0 {
		return nil
	}
	l := text(muted, " i "+notes[0])
	if len(notes) > 1 || l.width > sc.width {
		more := text(faint, " ? for more")
		l.cut(sc.width-more.width, sc.ellipsis).join(more)
	}
	return l
}

func (sc *scene) limits() []string {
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

type hint struct{ key, action string }

func (m *model) hints(sc *scene) []hint {
	moveKeys := sc.up + sc.down
	switch m.page {
	case helpPage:
		return []hint{{"Esc", "back"}, {moveKeys, "scroll"}}
	case detailsPage:
		return []hint{{"Esc", "back"}, {moveKeys, "scroll"}, {sc.sideways, "time"}, {"+-", "zoom"}, {"e", "variables"}, {"t", "tree"}}
	}
	var hints []hint
	add := func(applies bool, key, action string) {
		if applies {
			hints = append(hints, hint{key, action})
		}
	}
	add(m.frozen != nil, "p", "resume")
	add(sc.rewound && !m.isReplay(), "0", "live")
	add(sc.rewound && m.isReplay(), "0", "end")
	add(true, moveKeys, "select")
	add(true, "Enter", "details")
	add(sc.job != nil && sc.job.Phase == state.Ended && !m.isReplay(), "d", "dismiss")
	add(sc.job != nil && sc.job.Phase == state.Orphaned && m.options.Stop != nil, "x", "stop")
	add(true, sc.sideways, "time")
	add(true, "+-", "zoom")
	add(sc.job != nil && sc.job.Phase == state.Running && m.options.Stop != nil, "x", "stop")
	add(true, "[]", "events")
	add(m.frozen == nil && !m.isReplay(), "p", "pause")
	add(true, "s", "save")
	return hints
}

// keyBar shows as many hints as fit, unless there is something more pressing to say.
func (m *model) keyBar(sc *scene, withStatus bool) *line {
	spell := func(h hint) *line { return text(accent, " "+h.key).add(muted, " "+h.action+" ") }
	end := spell(hint{"?", "help"}).join(spell(hint{"q", "quit"}))
	if withStatus {
		end = m.status(sc)
	}
	l := new(line)
	if m.message != "" {
		return l.add(strong, " "+m.message)
	}
	for _, h := range m.hints(sc) {
		if next := spell(h); l.width+next.width+end.width <= sc.width {
			l.join(next)
		}
	}
	return l.padTo(sc.width - end.width).join(end)
}
