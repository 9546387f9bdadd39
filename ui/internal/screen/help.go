package screen

import (
	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// help lists what ddptop cannot see or do, the keys, and the marks.
type help struct{ pager }

func openHelp(*Session) Effect { return switchTo(help{newPager()}) }

func (help) bindings() []binding {
	return withFewOffers(pageBindings(keyHelp.does(closeScreen)))
}

func (h help) Update(s *Session, message tea.Msg) (Screen, Effect) {
	effect := h.update(s, message, h.bindings())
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
	d.keySections()
	d.section("marks and columns")
	d.entry(draw.Warning, "!!  !  i", "critical, warning, worth knowing")
	d.entry(draw.Muted, "3"+humanize.GuessMark, "a rank or pid that was deduced, not read")
	for _, c := range explainedColumns() {
		d.entry(draw.Muted, c.heading, c.meaning)
	}
	d.entry(draw.Muted, "scale", "from the lowest to the tallest bar of a job's MEMORY")
	h.fill(sc, d.lines)
	return h
}

func (h help) View(sc *Scene, _ func() []string) []string { return h.view(sc, hintsOf(h, sc)) }

// keySections has the keys of the overview, and then those that differ in each other screen.
func (d *document) keySections() {
	explained := map[key.Help]bool{}
	section := func(title string, screen Screen) {
		d.section(title)
		for _, b := range screen.bindings() {
			line := b.Help()
			if line.Desc != "" && !explained[line] {
				explained[line] = true
				d.entry(draw.Accent, line.Key, line.Desc)
			}
		}
	}
	section("keys", overview{})
	section("keys in the details", details{})
	section("keys in the filter", filterPrompt{})
	section("keys in the stop dialog", stopDialog{})
}

func (d *document) notesSection(title string, notes []string) {
	if len(notes) > 0 {
		d.section(title)
	}
	for _, note := range notes {
		d.paragraph(draw.Plain, note)
	}
}
