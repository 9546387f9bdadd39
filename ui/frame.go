package ui

import (
	"strconv"
	"strings"
)

// frame draws the whole pane. No line is wider than the pane, and there are no more lines than it has.
func (m *model) frame() string {
	if m.width <= 0 || m.height <= 0 {
		return ""
	}
	sc := m.scene()
	var lines []*line
	switch {
	case sc.State == nil:
		lines = m.withBars(sc, []*line{new(line), text(muted, " Waiting for the first answer"+sc.ellipsis)})
	case m.page == helpPage:
		lines = m.pager(sc, sc.help())
	case m.page == detailsPage && sc.selected >= 0:
		lines = m.detailsPager(sc)
	default:
		lines = m.mainPage(sc)
	}
	if lines = lines[:min(len(lines), m.height)]; m.box != nil {
		lines = m.box.over(lines, sc, m.height)
	}
	var out strings.Builder
	out.Grow(m.width * m.height * 2)
	m.targets = m.targets[:0]
	for i, l := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		m.theme.render(&out, l, m.width)
		m.targets = append(m.targets, l.target)
	}
	return out.String()
}

// withBars puts a body between the header and the key bar.
func (m *model) withBars(sc *scene, body []*line) []*line {
	if m.height < 3 {
		return body
	}
	lines := append([]*line{m.header(sc)}, body[:min(len(body), m.height-2)]...)
	for len(lines) < m.height-1 {
		lines = append(lines, new(line))
	}
	return append(lines, m.keyBar(sc, false))
}

func (m *model) pager(sc *scene, content []*line) []*line {
	m.pageTop = max(min(m.pageTop, len(content)-max(m.height-2, 1)), 0)
	return m.withBars(sc, content[m.pageTop:])
}

func (m *model) mainPage(sc *scene) []*line {
	p := m.plan(sc)
	var lines []*line
	section := func(content ...*line) {
		if len(content) > 0 && len(lines) > 0 && p.spaced {
			lines = append(lines, new(line))
		}
		lines = append(lines, content...)
	}
	if p.header {
		section(m.header(sc))
	}
	section(p.findings.lines(sc)...)
	section(m.list(sc, p)...)
	if p.chart > 0 {
		section(sc.chart(p.chart)...)
	}
	if p.gpusAcross > 0 {
		section(sc.gpuBlock(p.gpusAcross)...)
	}
	if p.events > 0 {
		section(sc.eventLines(p.events)...)
	}
	var foot []*line
	if p.quiet {
		foot = append(foot, m.quietLine(sc))
	}
	if p.keyBar {
		foot = append(foot, m.keyBar(sc, !p.header && !p.headings))
	}
	for len(lines)+len(foot) < m.height {
		lines = append(lines, new(line))
	}
	return append(lines, foot...)
}

// list draws the rows in sight, scrolled to keep the selected one among them.
func (m *model) list(sc *scene, p plan) []*line {
	c := sc.columns(p.gpusAcross == 0 || len(sc.Hosts) > 1)
	var lines []*line
	if sc.selected >= 0 { // with the row above it, which may be its job's heading
		m.firstRow = max(min(m.firstRow, sc.selected-min(p.rows-1, 1)), sc.selected-p.rows+1)
	}
	m.firstRow = max(min(m.firstRow, len(sc.rows)-p.rows), 0)
	end := min(m.firstRow+p.rows, len(sc.rows))
	if p.headings {
		corner := new(line)
		if m.firstRow > 0 {
			corner.add(accent, sc.up+strconv.Itoa(m.firstRow)+" ")
		}
		if end < len(sc.rows) {
			corner.add(accent, sc.down+strconv.Itoa(len(sc.rows)-end)+" ")
		}
		if !p.header {
			corner.join(m.status(sc))
		}
		lines = append(lines, sc.columnHeadings(c).cut(sc.width-corner.width-1, "").padTo(sc.width-corner.width).join(corner))
	}
	for i := m.firstRow; i < end; i++ {
		l := sc.rows[i].draw(c)
		if l.target = sc.rows[i].key; i == sc.selected {
			l = sc.highlighted(l)
		}
		lines = append(lines, l)
	}
	if len(sc.rows) == 0 {
		lines = append(lines, text(muted, " No process is using a GPU. Jobs appear here as they start."))
	}
	if p.idle {
		lines = append(lines, sc.idleGPUs())
	}
	return lines
}

// highlighted puts the cursor in a row's first cell, which is always blank.
func (t *theme) highlighted(l *line) *line {
	out := text(accent, t.cursor)
	first := l.spans[0]
	out.addSized(first.style, first.text[1:], first.width-1)
	l.spans, l.width = l.spans[1:], l.width-first.width
	out.selected, out.target = true, l.target
	return out.join(l)
}
