package screen

import (
	"slices"
	"strconv"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/ui/internal/draw"
)

// overview is the first screen: findings, a row for each rank, a chart, the GPUs and events.
type overview struct {
	plan     plan
	firstRow int // in sight
}

// NewOverview returns the screen that lies under all others.
func NewOverview() Screen { return overview{} }

// bindings are in the order of the help.
func (overview) bindings() []binding {
	return slices.Concat(
		moveBindings(keyUp.offered(first, "select"), selectBy),
		jobBindings(),
		[]binding{
			keyEnter.does(openRow).
				offeredIf(first, "details", func(sc *Scene) bool { return !sc.selectsFoldedRow() }).
				offeredIf(first, "unfold", (*Scene).selectsFoldedRow),
			keyVariables, keyTree, keyStacks, keyLog,
			keyBack.changes(undoOneThing).offeredIf(urgent, "clear filter", func(sc *Scene) bool { return sc.filter.inForce() }),
		},
		filterBindings(),
		sessionBindings(),
		[]binding{bind("space").explained("Space", "tag a rank, so that x stops only those").changes(toggleTag)},
		programBindings(),
	)
}

func (sc *Scene) selectsFoldedRow() bool {
	return sc.selected >= 0 && sc.rows[sc.selected].key.kind == foldRow
}

func (o overview) Update(s *Session, message tea.Msg) (Screen, Effect) {
	switch message := message.(type) {
	case tea.KeyPressMsg:
		if key.Matches(message, keyChart.Binding) && o.plan.chart == 0 {
			s.message = "No room for a chart here. Enter shows one."
		}
		return o, press(s, message, o.bindings())
	case tea.MouseClickMsg:
		return o, o.click(s, message.Y)
	case tea.MouseWheelMsg:
		rows := wheelRows(message)
		if rows != 0 {
			s.moveSelection(rows)
		}
	}
	return o, Effect{}
}

// click selects a row, or opens the one that the user has selected already.
func (o overview) click(s *Session, y int) Effect {
	target := o.layOut(s.scene).targets[y]
	switch {
	case target.kind == noRow:
	case s.chosen && s.selection == target:
		return openRow(s)
	default:
		s.choose(target)
	}
	return Effect{}
}

func openRow(s *Session) Effect {
	if s.selection.kind != foldRow {
		return openDetails(s, allSections)
	}
	s.choose(s.selection)
	s.unfolded[s.selection.job] = !s.unfolded[s.selection.job]
	return Effect{}
}

func undoOneThing(s *Session) {
	switch {
	case len(s.tagged) > 0:
		clear(s.tagged)
	case s.filter.inForce():
		s.filter = filter{}
	case s.unfolded[s.selection.job]:
		delete(s.unfolded, s.selection.job)
		s.choose(rowKey{kind: foldRow, job: s.selection.job})
	default:
		s.returnToNow()
	}
}

func toggleTag(s *Session) {
	if s.selection.kind != rankRow {
		return
	}
	if s.tagged[s.selection] {
		delete(s.tagged, s.selection)
	} else {
		s.tagged[s.selection] = true
	}
	s.moveSelection(1)
}

// Fit shares out the height, and scrolls no more than keeps the selected row in sight.
func (o overview) Fit(sc *Scene) Screen {
	if sc.State == nil {
		return o
	}
	o.plan = planOf(sc)
	if sc.selected >= 0 {
		above := min(o.plan.rows-1, 1) // the row above it may be its job's heading
		o.firstRow = min(o.firstRow, sc.selected-above)
		o.firstRow = max(o.firstRow, sc.selected-o.plan.rows+1)
	}
	o.firstRow = max(min(o.firstRow, len(sc.rows)-o.plan.rows), 0)
	return o
}

func (o overview) View(sc *Scene, _ func() []string) []string {
	if sc.State == nil {
		return sc.betweenBars(sc.Render(sc.waiting(), sc.width), hintsOf(o, sc))
	}
	lines := o.layOut(sc).lines
	return sc.Render(lines[:min(len(lines), sc.height)], sc.width)
}

// sheet is the overview's lines, and what a click on each selects.
type sheet struct {
	lines   []*draw.Line
	targets map[int]rowKey // by line
	spaced  bool           // a blank line parts the sections
}

func (s *sheet) startSection() {
	if s.spaced && len(s.lines) > 0 {
		s.add(new(draw.Line))
	}
}

func (s *sheet) add(lines ...*draw.Line) { s.lines = append(s.lines, lines...) }

func (s *sheet) addSection(lines ...*draw.Line) {
	s.startSection()
	s.add(lines...)
}

func (s *sheet) addClickable(l *draw.Line, target rowKey) {
	s.targets[len(s.lines)] = target
	s.add(l)
}

func (o overview) layOut(sc *Scene) *sheet {
	p := o.plan
	out := &sheet{targets: map[int]rowKey{}, spaced: p.spaced}
	if sc.State == nil {
		return out
	}
	t := newTable(sc)
	if p.header {
		out.addSection(sc.header())
	}
	p.findings.addTo(out, sc)
	o.addTable(out, t)
	if p.chart > 0 {
		out.addSection(sc.charts(p.chart)...)
	}
	if p.gpusAcross > 0 {
		out.addSection(sc.gpuBlock(p.gpusAcross)...)
	}
	if p.events > 0 {
		out.addSection(sc.eventLines(p.events)...)
	}
	var foot []*draw.Line
	if p.quiet {
		foot = append(foot, sc.quietLine())
	}
	if p.keyBar {
		statusIsHomeless := !p.header && !p.headings
		foot = append(foot, sc.keyBar(hintsOf(o, sc), statusIsHomeless))
	}
	for len(out.lines)+len(foot) < sc.height {
		out.add(new(draw.Line))
	}
	out.add(foot...)
	return out
}

// addTable draws only the rows in sight.
func (o overview) addTable(out *sheet, t *table) {
	out.startSection()
	end := min(o.firstRow+o.plan.rows, len(t.rows))
	if o.plan.headings {
		corner := t.filterBadge()
		if o.firstRow > 0 {
			corner.Add(draw.Accent, t.Up+strconv.Itoa(o.firstRow)+" ")
		}
		if end < len(t.rows) {
			corner.Add(draw.Accent, t.Down+strconv.Itoa(len(t.rows)-end)+" ")
		}
		if !o.plan.header {
			corner.Join(t.status())
		}
		room := t.width - corner.Width()
		out.add(t.headings(o.firstRow, room-1).PadTo(room).Join(corner))
	}
	for i := o.firstRow; i < end; i++ {
		l := t.rows[i].line(t)
		if i == t.selected {
			l = t.Highlighted(l)
		}
		out.addClickable(l, t.rows[i].key)
	}
	if len(t.rows) == 0 {
		out.add(t.noRowsLine())
	}
	if o.plan.free {
		out.add(draw.Indent(1).Join(t.freeGPUs(t.width - 1)))
	}
}
