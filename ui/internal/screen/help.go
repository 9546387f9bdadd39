package screen

import (
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// help lists what ddptop cannot see or do, the keys, and the marks.
type help struct{ pager }

func openHelp(*Session) Effect { return switchTo(help{newPager()}) }

func (h help) Update(s *Session, message tea.Msg) (Screen, Effect) {
	effect := h.update(s, message, keyHelp.does(closeScreen))
	return h, effect
}

func (h help) Fit(sc *Scene) Screen {
	if sc.State == nil {
		h.fill(sc, sc.waiting())
		return h
	}
	d := newDocument(sc)
	d.notesSection("what has failed in ddptop", sc.Problems)
	d.notesSection("what cannot be seen here", sc.limits())
	d.section("keys")
	for _, b := range (overview{}).bindings() {
		if b.Help().Key != "" {
			d.entry(draw.Accent, b.Help().Key, b.Help().Desc)
		}
	}
	d.section("marks and columns")
	d.entry(draw.Warning, "!!  !  i", "critical, warning, worth knowing")
	d.entry(draw.Muted, "3"+humanize.GuessMark, "a rank or pid that was deduced, not read")
	d.entry(draw.Muted, "GiB", "what a rank holds on its own GPUs: PyTorch's reserve, not only its tensors")
	for _, c := range allColumns() {
		if c.meaning != "" {
			d.entry(draw.Muted, c.heading, c.meaning)
		}
	}
	d.entry(draw.Muted, "scale", "from the lowest to the tallest bar of a job's sparklines; the top is a full card")
	h.fill(sc, d.lines)
	return h
}

func (h help) View(sc *Scene, _ func() []string) []string { return h.view(sc) }

func (d *document) notesSection(title string, notes []string) {
	if len(notes) > 0 {
		d.section(title)
	}
	for _, note := range notes {
		d.paragraph(draw.Plain, note)
	}
}
