package ui

import "slices"

// budget is the lines that are still free.
type budget int

// take claims all of count lines, or none.
func (b *budget) take(count int) bool {
	if count > int(*b) {
		return false
	}
	*b -= budget(count)
	return true
}

// upTo claims as many of count lines as there are.
func (b *budget) upTo(count int) int {
	count = max(min(count, int(*b)), 0)
	*b -= budget(count)
	return count
}

// plan is how the main page's height is shared out.
type plan struct {
	header, headings, keyBar, idle, quiet, spaced bool
	findings                                      *findingsPanel
	rows, chart, gpusAcross, events               int
}

const (
	shortestChart = 7
	tallestChart  = 32
	mostEvents    = 6
)

// plan hands out lines in order of worth. So as the pane shrinks the events go, then the GPUs and the chart,
// then findings are left to the rows' notes. The ranks go last.
func (m *model) plan(sc *scene) plan {
	room, p := budget(m.height), plan{}
	core := len(slices.DeleteFunc(slices.Clone(sc.rows), func(r row) bool { return r.spare }))
	if scrolls := core > m.height-2; scrolls {
		// It has to scroll anyway, so it may as well leave room for the rest.
		core = max(m.height*55/100, min(m.height, 4))
	}
	p.rows = room.upTo(max(core, 1))
	p.keyBar = room.take(1)
	p.headings = len(sc.rows) > 0 && room.take(1)
	p.header = (int(room) > min(len(sc.findings), 2) || !p.headings) && room.take(1)
	p.findings = sc.takeSentences(&room, max(m.height/4, 2))
	p.findings.takeAdvice(&room, 1, false)
	p.quiet = m.quietLine(sc) != nil && room.take(1)
	if p.idle = sc.idleGPUs() != nil && room.take(1); sc.job == nil {
		p.takeGPUs(sc, &room)
	}
	hasChart := sc.job != nil && len(sc.job.Ranks) > 0
	if hasChart && room.take(shortestChart) {
		p.chart = shortestChart
	}
	p.rows += room.upTo(min(len(sc.rows)-p.rows, 4))
	p.findings.takeAdvice(&room, 1, true)
	if len(sc.findings) == 1 {
		p.findings.takeAdvice(&room, 3, false)
	}
	p.takeGPUs(sc, &room)
	if p.chart > 0 {
		p.chart += room.upTo(2)
	}
	p.rows += room.upTo(len(sc.rows) - p.rows)
	p.spaced = p.header && room.take(p.sections()-1)
	if len(sc.Events) > 0 && int(room) >= 3 {
		p.events = room.upTo(min(len(sc.Events), 2)+1+boolToInt(p.spaced)) - 1 - boolToInt(p.spaced)
	}
	if p.chart > 0 {
		p.chart += room.upTo(3)
	}
	if p.gpusAcross > 1 && room.take(sc.gpuBlockHeight(1)-sc.gpuBlockHeight(p.gpusAcross)) {
		p.gpusAcross = 1
	}
	p.findings.takeAdvice(&room, 3, false)
	if p.events > 0 {
		p.events += room.upTo(min(len(sc.Events), mostEvents) - p.events)
	}
	if p.chart > 0 {
		p.chart += room.upTo(tallestChart - p.chart)
	}
	return p
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (p *plan) sections() int {
	return 2 + min(len(p.findings.shown), 1) + min(p.chart, 1) + min(p.gpusAcross, 1)
}

// takeGPUs starts with the most compact block that the width allows. It replaces the line of idle GPUs.
func (p *plan) takeGPUs(sc *scene, room *budget) {
	gpus := len(sc.blockHost().GPUs)
	across := 1
	if gpus > 2 && sc.width/2 > narrowestGPUColumn {
		across = 2
	}
	if p.gpusAcross == 0 && gpus > 0 && room.take(sc.gpuBlockHeight(across)-boolToInt(p.idle)) {
		p.gpusAcross, p.idle = across, false
	}
}
