package screen

import (
	"maps"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// stacksPage has the selected job's ranks, grouped by stack.
type stacksPage struct{ pager }

// quotes holds one job's source lines. A frame whose line could not be read has an empty one. It is also the
// message that brings more.
type quotes struct {
	jobID string
	// restarts tells the job's attempts apart, since a new one may run edited files.
	restarts int
	lines    state.SourceLines
	awaited  bool
}

func openStacks(s *Session) Effect {
	if s.scene.job == nil {
		s.message = "Select a job first."
		return Effect{}
	}
	s.choose(s.selection)
	s.quotes.lines = nil // so that a file that did not answer is tried again
	effect := switchTo(stacksPage{newPager()})
	effect.Cmd = s.askForQuotes()
	return effect
}

// askForQuotes returns the work of reading the source lines that the page lacks, if it lacks any.
func (s *Session) askForQuotes() tea.Cmd {
	read := s.config.ReadSource
	if read == nil || s.quotes.awaited || s.present() == nil {
		return nil
	}
	j := s.present().Job(s.selection.job)
	if j == nil {
		return nil
	}
	known := s.quotes.of(j)
	frames := list.Filter(s.present().StacksOf(j).Frames(), func(frame sample.Frame) bool {
		_, asked := known[frame]
		return !asked
	})
	if len(frames) == 0 {
		return nil
	}
	s.quotes.awaited = true
	return func() tea.Msg {
		lines := state.SourceLines{}
		maps.Copy(lines, known)
		found := read(j, frames)
		for _, frame := range frames {
			lines[frame] = found[frame]
		}
		return quotes{jobID: j.ID, restarts: j.Restarts, lines: lines}
	}
}

func (q quotes) of(j *state.Job) state.SourceLines {
	if q.jobID != j.ID || q.restarts != j.Restarts {
		return nil
	}
	return q.lines
}

func (stacksPage) bindings() []binding {
	return withFewOffers(pageBindings(keyStacks.does(closeScreen)))
}

func (p stacksPage) Update(s *Session, message tea.Msg) (Screen, Effect) {
	effect := p.updateHoldingSelection(s, message, p.bindings())
	if !effect.Close {
		effect.Cmd = tea.Batch(effect.Cmd, s.askForQuotes())
	}
	return p, effect
}

func (p stacksPage) Fit(sc *Scene) Screen {
	if sc.job == nil {
		return p
	}
	title := draw.Text(draw.Strong, " "+sc.shortJobName())
	p.pinned = sc.Render([]*draw.Line{sc.Ruled(title, draw.Text(draw.Muted, "stacks, most recent call last"), sc.width)}, sc.width)
	d := newDocument(sc)
	stacks := sc.StacksOf(sc.job)
	if len(stacks.Groups) > 0 && sc.rewound {
		d.paragraph(draw.Muted, "Stacks do not follow the cursor.")
	}
	if len(stacks.Groups) == 0 && sc.isPast() {
		d.paragraph(draw.Plain, "No stack of this job was kept.")
	} else {
		d.stackLines(humanize.StackLines(sc.State, sc.job, stacks, sc.quotes.of(sc.job)))
	}
	p.fill(sc, d.lines)
	return p
}

func (p stacksPage) View(sc *Scene, below func() []string) []string {
	if sc.job == nil {
		return below()
	}
	return p.view(sc, hintsOf(p, sc))
}

func (d *document) stackLines(lines []humanize.StackLine) {
	column := humanize.SourceColumn(lines)
	for _, line := range lines {
		if len(d.lines) > 0 && (line.Kind == humanize.StackNote || line.Kind == humanize.StackHeading) {
			d.add(new(draw.Line))
		}
		switch line.Kind {
		case humanize.StackNote:
			d.paragraph(draw.Plain, line.Text)
		case humanize.StackHeading:
			d.paragraph(draw.Strong, line.Text)
		case humanize.StackAside:
			d.frame(draw.Muted, draw.Muted, line, column)
		case humanize.StackCaller:
			d.frame(draw.Plain, draw.Muted, line, column)
		case humanize.StackSite:
			d.frame(draw.Accent, draw.Plain, line, column)
		}
	}
}

// frame puts the source line beside a frame, or below it in a narrow pane.
func (d *document) frame(style, sourceStyle draw.Style, line humanize.StackLine, column int) {
	const indent, gap, minSourceWidth = 4, 3, 30
	lead := draw.Indent(indent).Add(style, line.Text).PadTo(indent + column).Space(gap)
	if line.Source != "" && lead.Width()+minSourceWidth <= d.width {
		d.add(draw.Wrapped(lead, sourceStyle, line.Source, d.width)...)
		return
	}
	d.add(draw.Wrapped(draw.Indent(indent), style, line.Text, d.width)...)
	if line.Source != "" {
		d.add(draw.Wrapped(draw.Indent(indent+2), sourceStyle, line.Source, d.width)...)
	}
}
