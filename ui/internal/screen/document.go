package screen

import "github.com/ddptop/ddptop/ui/internal/draw"

// document gathers a page of headed sections.
type document struct {
	*Scene
	lines []*draw.Line
}

func newDocument(sc *Scene) *document { return &document{Scene: sc} }

func (d *document) add(lines ...*draw.Line) { d.lines = append(d.lines, lines...) }

func (d *document) section(title string) {
	if len(d.lines) > 0 {
		d.add(new(draw.Line))
	}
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
