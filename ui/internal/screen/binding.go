package screen

import (
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
)

// binding is keys, and what they do. A screen's bindings answer its keys, and make its help and its key bar.
type binding struct {
	// Its Help is a line of the help screen. It has none where the binding before it covers both.
	key.Binding
	// label names it in the key bar.
	label string
	act   action
	// offers are its entries in the key bar.
	offers []offer
}

// offer is a word in the key bar.
type offer struct {
	worth   worth
	word    string
	applies func(*Scene) bool
}

// worth orders the key bar, since a narrow pane has room for few keys.
type worth int

const (
	urgent worth = iota // the way out of a state that the user is in
	first
	timely // for what has just happened to the selected job
	usual
	spare
)

type action func(*Session) Effect

func bind(keys ...string) binding {
	return binding{Binding: key.NewBinding(key.WithKeys(keys...)), label: keys[0]}
}

func (b binding) labelled(label string) binding {
	b.label = label
	return b
}

func (b binding) explained(keys, meaning string) binding {
	b.SetHelp(keys, meaning)
	return b
}

func (b binding) does(act action) binding {
	b.act = act
	return b
}

// changes is does, for an action with no Effect.
func (b binding) changes(change func(*Session)) binding {
	return b.does(func(s *Session) Effect {
		change(s)
		return Effect{}
	})
}

func (b binding) offered(w worth, word string) binding {
	return b.offeredIf(w, word, func(*Scene) bool { return true })
}

func (b binding) offeredIf(w worth, word string, applies func(*Scene) bool) binding {
	b.offers = append(slices.Clip(b.offers), offer{w, word, applies})
	return b
}

// hint is the binding as the key bar shows it.
func (b binding) hint(word string) key.Binding {
	b.SetHelp(b.label, word)
	return b.Binding
}

// hintsOf returns what a screen's bindings offer now, in order of worth.
func hintsOf(screen Screen, sc *Scene) []key.Binding {
	var byWorth [spare + 1][]key.Binding
	for _, b := range screen.bindings() {
		for _, o := range b.offers {
			if o.applies(sc) {
				byWorth[o.worth] = append(byWorth[o.worth], b.hint(o.word))
			}
		}
	}
	return slices.Concat(byWorth[:]...)
}

// bindingFor returns the first binding that has the key.
func bindingFor(pressed tea.KeyPressMsg, bindings []binding) (binding, bool) {
	for _, b := range bindings {
		if key.Matches(pressed, b.Binding) {
			return b, true
		}
	}
	return binding{}, false
}

// press carries out the binding that has the key, if there is one.
func press(s *Session, pressed tea.KeyPressMsg, bindings []binding) Effect {
	if b, bound := bindingFor(pressed, bindings); bound {
		return b.act(s)
	}
	return Effect{}
}
