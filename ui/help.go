package ui

import "github.com/ddptop/ddptop/internal/text/humanize"

// document gathers a page of headed sections.
type document struct {
	*scene
	lines   []*line
	anchors map[string]int
}

const termWidth = 15

func (sc *scene) document() *document { return &document{scene: sc, anchors: map[string]int{}} }

func (d *document) section(title string) {
	if len(d.lines) > 0 {
		d.lines = append(d.lines, new(line))
	}
	d.anchors[title] = len(d.lines)
	d.lines = append(d.lines, d.ruled(text(strong, " "+title), new(line), d.width))
}

// entry adds a term and its meaning.
func (d *document) entry(s style, term, meaning string) {
	d.lines = append(d.lines, wrapped(text(s, " "+term+" ").padTo(min(termWidth, d.width/3)), plain, meaning, d.width)...)
}

func (d *document) paragraph(s style, content string) {
	d.lines = append(d.lines, wrapped(new(line).space(1), s, content, d.width)...)
}

func (sc *scene) help() []*line {
	d := sc.document()
	if limits := sc.limits(); len(limits) > 0 {
		d.section("what cannot be seen here")
		for _, limit := range limits {
			d.paragraph(plain, limit)
		}
	}
	d.section("keys")
	for _, b := range bindings() {
		if b.shown != "" {
			d.entry(accent, b.shown, b.help)
		}
	}
	d.section("marks and columns")
	d.entry(warning, "!!  !  i", "critical, warning, worth knowing")
	d.entry(muted, "3"+humanize.GuessMark, "a rank or pid that was deduced, not read")
	d.entry(muted, "GiB", "what a rank holds on its own GPUs: PyTorch's reserve, not only its tensors")
	d.entry(muted, "PEERS", "GiB above the job's median rank")
	d.entry(muted, "FREE", "GiB still free on the rank's GPU")
	d.entry(muted, "STRAY", "GiB that a rank and its workers hold on other GPUs")
	d.entry(muted, "scale", "from the lowest to the tallest bar of a job's sparklines; the top is a full card")
	return d.lines
}
