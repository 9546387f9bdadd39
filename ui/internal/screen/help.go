package screen

import (
	"slices"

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

// keySections has the keys of the overview, and then what is new in each screen that some key leads to.
func (d *document) keySections() {
	type page struct {
		title  string
		screen Screen
	}
	pages := []page{{"keys", overview{}}}
	explained := map[key.Help]bool{{}: true}
	for i := 0; i < len(pages); i++ {
		var news []key.Help
		for _, b := range pages[i].screen.bindings() {
			if !explained[b.Help()] {
				explained[b.Help()] = true
				news = append(news, b.Help())
			}
			title := "keys in " + b.leadsToName
			if b.leadsTo != nil && !slices.ContainsFunc(pages, func(p page) bool { return p.title == title }) {
				pages = append(pages, page{title, b.leadsTo})
			}
		}
		if len(news) > 0 {
			d.section(pages[i].title)
		}
		for _, line := range news {
			d.entry(draw.Accent, line.Key, line.Desc)
		}
	}
}

func (d *document) notesSection(title string, notes []string) {
	if len(notes) > 0 {
		d.section(title)
	}
	for _, note := range notes {
		d.paragraph(draw.Plain, note)
	}
}
