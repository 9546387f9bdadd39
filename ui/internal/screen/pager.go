package screen

import (
	"slices"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/ui/internal/draw"
)

// pager is the part of a page that scrolls between the header and the key bar.
type pager struct {
	viewport viewport.Model
	lines    []string
}

func newPager() pager { return pager{viewport: viewport.New()} }

func (p *pager) bindings() []binding {
	showJob := func(s *Session, jobs int) {
		s.moveJob(jobs)
		p.viewport.SetYOffset(0)
	}
	return slices.Concat(
		moveBindings(func(_ *Session, rows int) { p.scroll(rows) }),
		jobBindings(showJob),
		[]binding{keyEnter.does(closeScreen), keyBack.does(closeScreen)},
		detailBindings(),
		sessionBindings(),
		programBindings(),
	)
}

// update answers a message. A page's own bindings go before those of every pager.
func (p *pager) update(s *Session, message tea.Msg, own ...binding) Effect {
	switch message := message.(type) {
	case tea.KeyPressMsg:
		return press(s, message, slices.Concat(own, p.bindings()))
	case tea.MouseWheelMsg:
		p.scroll(wheelRows(message))
	}
	return Effect{}
}

func (p *pager) scroll(rows int) { p.viewport.SetYOffset(p.viewport.YOffset() + rows) }

// fill replaces the content, and keeps the place in it.
func (p *pager) fill(sc *Scene, content []*draw.Line) {
	p.lines = sc.Render(content, sc.width)
	p.viewport.SetWidth(sc.width)
	p.viewport.SetHeight(max(sc.height-barsHeight, 1))
	p.viewport.SetContentLines(slices.Clone(p.lines))
	p.scroll(0)
}

// view takes the lines in sight as they are. The viewport's own View would measure and pad each of them again.
func (p *pager) view(sc *Scene, hints ...key.Binding) []string {
	inSight := p.lines[min(p.viewport.YOffset(), len(p.lines)):]
	return sc.betweenBars(inSight, append([]key.Binding{keyBack.hint("back"), keyUp.hint("scroll")}, hints...))
}

// document gathers a page of headed sections.
type document struct {
	*Scene
	lines   []*draw.Line
	anchors map[string]int // the line of each section, by title
}

func newDocument(sc *Scene) *document { return &document{Scene: sc, anchors: map[string]int{}} }

func (d *document) add(lines ...*draw.Line) { d.lines = append(d.lines, lines...) }

func (d *document) section(title string) {
	if len(d.lines) > 0 {
		d.add(new(draw.Line))
	}
	d.anchors[title] = len(d.lines)
	d.add(d.Ruled(draw.Text(draw.Strong, " "+title), new(draw.Line), d.width))
}

// entry adds a term and its meaning.
func (d *document) entry(style draw.Style, term, meaning string) {
	const termWidth = 15
	lead := draw.Text(style, " "+term+" ").PadTo(min(termWidth, d.width/3))
	d.add(draw.Wrapped(lead, draw.Plain, meaning, d.width)...)
}

func (d *document) paragraph(style draw.Style, content string) {
	d.add(draw.Wrapped(draw.Indent(1), style, content, d.width)...)
}
