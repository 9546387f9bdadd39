package screen

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// logPage has the last lines that the selected job printed.
type logPage struct {
	pager
	jobID string
	tail  []string
	// held is true while the user has scrolled away from the end. The lines then stay, though newer ones come.
	held bool
}

func openLog(s *Session) Effect {
	if s.scene.job == nil {
		s.message = "Select a job first."
		return Effect{}
	}
	s.choose(s.selection)
	return switchTo(logPage{pager: newPager()})
}

func (p logPage) bindings() []binding {
	toEnd := bind("end").labelled("End").does(scrollBy(allRows)).offeredIf(urgent, "follow", func(*Scene) bool { return p.held })
	return withFewOffers(append(pageBindings(keyLog.does(closeScreen)), toEnd))
}

func (p logPage) Update(s *Session, message tea.Msg) (Screen, Effect) {
	effect := p.updateHoldingSelection(s, message, p.bindings())
	p.held = !p.viewport.AtBottom()
	return p, effect
}

func (p logPage) Fit(sc *Scene) Screen {
	if sc.job == nil {
		return p
	}
	output := sc.job.Output.Or(sample.Output{})
	if p.jobID != sc.job.ID {
		p.jobID = sc.job.ID
		p.held = false
	}
	if !p.held {
		p.tail = output.Tail
	}
	p.pinned = sc.Render([]*draw.Line{p.heading(sc, output)}, sc.width)
	d := newDocument(sc)
	if len(p.tail) == 0 {
		d.paragraph(draw.Plain, sc.whyNoTail(output))
	}
	for _, line := range p.tail {
		d.add(draw.Verbatim(sanitize.Clean(strings.ReplaceAll(line, "\t", "    ")), sc.width)...)
	}
	p.fill(sc, d.lines)
	if !p.held && len(p.tail) > 0 {
		p.scroll(allRows)
	}
	return p
}

func (p logPage) View(sc *Scene, below func() []string) []string {
	if sc.job == nil {
		return below()
	}
	return p.view(sc, hintsOf(p, sc))
}

func (p logPage) heading(sc *Scene, output sample.Output) *draw.Line {
	title := draw.Text(draw.Strong, " "+sc.shortJobName())
	if output.Path != "" {
		place := sanitize.Clean(output.Path)
		if output.Source == sample.FromTmux {
			place = "pane " + place
		}
		title.Space(2).Join(sc.fitCommand(draw.Plain, place, nil, sc.width-title.Width()-2))
	}
	legend := draw.Text(draw.Muted, sourceNames[output.Source])
	switch {
	case len(p.tail) == 0:
	case p.held:
		legend.Add(draw.Warning, " "+sc.Dot+" scrolled")
	case sc.rewound:
		legend.Add(draw.Warning, " "+sc.Dot+" the latest lines")
	case sc.job.End == nil && !sc.paused:
		legend.Add(draw.Muted, " "+sc.Dot+" following")
	}
	return sc.Ruled(title, legend, sc.width)
}

var sourceNames = map[sample.OutputSource]string{
	sample.FromFile: "from a file", sample.FromTmux: "from tmux", sample.FromRun: "from ddptop run",
}

// whyNoTail ends with the cure, where there is one.
func (sc *Scene) whyNoTail(output sample.Output) string {
	switch {
	case sc.replay && output.Source == sample.FromFile:
		return "A recording keeps numbers and error lines, never the log itself. Read the file above."
	case sc.replay:
		return "A recording keeps numbers and error lines, never the log itself. To keep that, send the job's output to a file."
	case output.Source == "" && sc.job.End != nil:
		return "None of its output is at hand. Next time send it to a file, run the job in tmux, or start it with: ddptop run -- COMMAND"
	case output.Source == "" && sc.shared && !sc.jobOwner(sc.job).isViewer:
		return "Its output cannot be read from here. Its owner can see it with ddptop."
	case output.Source == "":
		return "Its output cannot be read from here. Send it to a file, run the job in tmux, or start it with: ddptop run -- COMMAND"
	case sc.job.End != nil:
		return "Its last lines were not kept. Read them where it printed them."
	case len(sc.Hosts) > 1 || output.Progress.Known(): // so it has printed
		return "The lines stay on the host that printed them. Run ddptop on " + sc.firstHostOfJob() + " to see them."
	}
	return "No line has come yet. Python may be holding them back: set PYTHONUNBUFFERED=1. For a job on another host, run ddptop there."
}

func (sc *Scene) firstHostOfJob() string {
	if len(sc.job.Ranks) == 0 {
		return "that host"
	}
	return sc.job.Ranks[0].Host
}
