package screen

import (
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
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

// The key bar spells these labels with the theme's arrows.
const (
	upDownLabel    = "Up Down"
	leftRightLabel = "Left Right"
)

// Keys whose action each screen gives.
var (
	keyUp          = bind("up", "k").labelled(upDownLabel).explained("Up Down, j k", "select a row; also PgUp, PgDn, Home, End and the mouse")
	keyNextJob     = bind("tab").explained("Tab", "next job")
	keyPreviousJob = bind("shift+tab")
	keyEnter       = bind("enter").labelled("Enter").explained("Enter", "details and all advice; unfold a folded row")
	keyBack        = bind("esc").labelled("Esc").explained("Esc", "back; clear tags or the filter; fold again")
)

// Keys that do the same on every page.
var (
	keyVariables = bind("e").explained("e, t", "a rank's variables; its process tree").
			does(func(s *Session) Effect { return openDetails(s, variablesSection) })
	keyTree = bind("t").
		does(func(s *Session) Effect { return openDetails(s, processesSection) })
	keyStacks = bind("w").explained("w", "where the ranks are: their stacks, the odd one first").does(openStacks).
			offeredIf(usual, "stacks", func(sc *Scene) bool { return sc.rank != nil && sc.rank.LastWhereabouts != nil })
	keyLog = bind("l").explained("l", "the last lines that the job printed").does(openLog).
		offeredIf(usual, "log", func(sc *Scene) bool { return sc.job != nil && len(sc.job.Output.Or(sample.Output{}).Tail) > 0 })

	keyEarlier = bind("left").labelled(leftRightLabel).explained("Left Right", "move in time").offered(usual, "time").
			changes(func(s *Session) { s.seek(earlier) })
	keyLater = bind("right").
			changes(func(s *Session) { s.seek(later) })
	keyEarlierEvent = bind("[").labelled("[]").explained("[ ]", "previous and next event").offered(spare, "events").
			changes(func(s *Session) { s.seekEvent(earlier) })
	keyLaterEvent = bind("]").
			changes(func(s *Session) { s.seekEvent(later) })
	keyZoomIn = bind("+", "=").labelled("+-").explained("+ -", "zoom in and out").offered(spare, "zoom").
			changes(func(s *Session) { s.zoomOut(-1) })
	keyZoomOut = bind("-", "_").
			changes(func(s *Session) { s.zoomOut(1) })

	keyChart = bind("c").explained("c", "next chart: memory, utilisation, seconds per step, power, temperature, host RAM, traffic").
			changes((*Session).turnChart).offered(usual, "chart")
	keyNow = bind("0").explained("0", "back to now").changes((*Session).returnToNow).
		offeredIf(urgent, "live", func(sc *Scene) bool { return sc.rewound && !sc.replay }).
		offeredIf(urgent, "end", func(sc *Scene) bool { return sc.rewound && sc.replay })
	keyPause = bind("p").explained("p", "pause, and release the mouse so that text can be copied").changes((*Session).togglePause).
			offeredIf(urgent, "resume", func(sc *Scene) bool { return sc.paused }).
			offeredIf(spare, "pause", func(sc *Scene) bool { return !sc.paused && !sc.replay })
	keySave    = bind("s").explained("s", "save a plain-text report in the current folder").does((*Session).save).offered(spare, "save")
	keyDismiss = bind("d").explained("d", "dismiss an ended job").does((*Session).dismiss).
			offeredIf(timely, "dismiss", func(sc *Scene) bool { return sc.selectedJobIs(state.Ended) && !sc.replay })
	keyStop = bind("x", "f9", "K", "T").explained("x, F9", "stop the job with its workers, after asking").does(askToStop).
		offeredIf(timely, "stop", func(sc *Scene) bool { return sc.selectedJobIs(state.Orphaned) && sc.canStop }).
		offeredIf(usual, "stop", func(sc *Scene) bool { return sc.selectedJobIs(state.Running) && sc.canStop })

	keyHelp    = bind("?", "h", "f1").explained("?, h", "this help").does(openHelp)
	keyQuit    = bind("q", "ctrl+c", "f10").explained("q, Ctrl-C", "quit").does(quit)
	keySuspend = bind("ctrl+z").does(func(*Session) Effect { return Effect{Cmd: tea.Suspend} })
)

func (sc *Scene) selectedJobIs(phase state.Phase) bool { return sc.job != nil && sc.job.Phase == phase }

func quit(*Session) Effect { return Effect{Cmd: tea.Quit} }

func closeScreen(*Session) Effect { return Effect{Close: true} }

func sessionBindings() []binding {
	return []binding{
		keyChart, keyEarlier, keyLater, keyZoomIn, keyZoomOut, keyEarlierEvent, keyLaterEvent, keyNow,
		keyPause, keySave, keyDismiss, keyStop,
	}
}

func programBindings() []binding { return []binding{keyHelp, keyQuit, keySuspend} }

// allRows is more than any list or page has.
const allRows = 1 << 20

// moveBindings are the keys that go up and down, by a number of rows. up is the binding that speaks for them.
func moveBindings(up binding, by func(rows int) action) []binding {
	const pageRows = 10
	return []binding{
		up.does(by(-1)),
		bind("down", "j").does(by(1)),
		bind("pgup").does(by(-pageRows)),
		bind("pgdown").does(by(pageRows)),
		bind("home", "g").does(by(-allRows)),
		bind("end", "G").does(by(allRows)),
	}
}

func selectBy(rows int) action {
	return func(s *Session) Effect {
		s.moveSelection(rows)
		return Effect{}
	}
}

// jobBindings are the keys that go from job to job, and to the top of a page.
func jobBindings() []binding {
	by := func(jobs int) action {
		return func(s *Session) Effect {
			s.moveJob(jobs)
			return Effect{scrollRows: -allRows}
		}
	}
	return []binding{keyNextJob.does(by(1)), keyPreviousJob.does(by(-1))}
}

// wheelRows is how far a turn of the wheel moves down.
func wheelRows(wheel tea.MouseWheelMsg) int {
	switch wheel.Button {
	case tea.MouseWheelUp:
		return -1
	case tea.MouseWheelDown:
		return 1
	}
	return 0
}
