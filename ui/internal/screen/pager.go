package screen

import (
	"slices"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// pager is the part of a page that scrolls between the header and the key bar.
type pager struct {
	viewport viewport.Model
	lines    []string
	// pinned stays above what scrolls.
	pinned []string
}

func newPager() pager { return pager{viewport: viewport.New()} }

func scrollBy(rows int) action {
	return func(*Session) Effect { return Effect{scrollRows: rows} }
}

// withFewOffers leaves out of the key bar what changes nothing on a page that has no figures.
func withFewOffers(bindings []binding) []binding {
	for i := range bindings {
		bindings[i].offers = list.Filter(bindings[i].offers, func(o offer) bool { return o.worth <= first })
	}
	return bindings
}

// pageBindings are those of a page: its own, and then those of every page.
func pageBindings(own ...binding) []binding {
	return slices.Concat(
		[]binding{keyBack.offered(first, "back").does(closeScreen), keyEnter.explained("", "").does(closeScreen)},
		moveBindings(keyUp.explained("Up Down, j k", "scroll").offered(first, "scroll"), scrollBy),
		own,
		[]binding{keyVariables, keyTree, keyStacks, keyLog},
		jobBindings(),
		sessionBindings(),
		programBindings(),
	)
}

// update answers a message with the bindings of the page.
func (p *pager) update(s *Session, message tea.Msg, bindings []binding) Effect {
	var effect Effect
	switch message := message.(type) {
	case tea.KeyPressMsg:
		effect = press(s, message, bindings)
		p.scroll(effect.scrollRows)
	case tea.MouseWheelMsg:
		p.scroll(wheelRows(message))
	}
	return effect
}

// updateHoldingSelection is update for a page about the selection, which no new run may take while it is read.
func (p *pager) updateHoldingSelection(s *Session, message tea.Msg, bindings []binding) Effect {
	effect := p.update(s, message, bindings)
	s.reading = !effect.Close || effect.Open != nil
	return effect
}

func (p *pager) scroll(rows int) { p.viewport.SetYOffset(p.viewport.YOffset() + rows) }

// fill replaces the content, and keeps the place in it.
func (p *pager) fill(sc *Scene, content []*draw.Line) {
	p.lines = sc.Render(content, sc.width)
	p.viewport.SetWidth(sc.width)
	p.viewport.SetHeight(max(sc.height-barsHeight-len(p.pinned), 1))
	p.viewport.SetContentLines(slices.Clone(p.lines))
	p.scroll(0)
}

// view takes the lines in sight as they are. The viewport's own View would measure and pad each of them again.
func (p *pager) view(sc *Scene, hints []key.Binding) []string {
	inSight := p.lines[min(p.viewport.YOffset(), len(p.lines)):]
	return sc.betweenBars(slices.Concat(p.pinned, inSight), hints)
}
