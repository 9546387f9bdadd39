package screen

import (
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
}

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

// hint is the binding as the key bar shows it.
func (b binding) hint(word string) key.Binding { return b.hintIf(true, word) }

func (b binding) hintIf(applies bool, word string) key.Binding {
	b.SetHelp(b.label, word)
	b.SetEnabled(applies)
	return b.Binding
}

// press carries out the first binding that has the key.
func press(s *Session, pressed tea.KeyPressMsg, bindings []binding) Effect {
	for _, b := range bindings {
		if key.Matches(pressed, b.Binding) {
			return b.act(s)
		}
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
	keyBack        = bind("esc").labelled("Esc").explained("Esc", "back")
)

// Keys that do the same on every page.
var (
	keyVariables = bind("e").explained("e, t", "a rank's variables; its process tree").
			does(func(s *Session) Effect { return openDetails(s, variablesSection) })
	keyTree = bind("t").
		does(func(s *Session) Effect { return openDetails(s, processesSection) })

	keyEarlier = bind("left").labelled(leftRightLabel).explained("Left Right", "move in time").
			changes(func(s *Session) { s.seek(earlier) })
	keyLater = bind("right").
			changes(func(s *Session) { s.seek(later) })
	keyEarlierEvent = bind("[").labelled("[]").explained("[ ]", "previous and next event").
			changes(func(s *Session) { s.seekEvent(earlier) })
	keyLaterEvent = bind("]").
			changes(func(s *Session) { s.seekEvent(later) })
	keyZoomIn = bind("+", "=").labelled("+-").explained("+ -", "zoom in and out").
			changes(func(s *Session) { s.zoomOut(-1) })
	keyZoomOut = bind("-", "_").
			changes(func(s *Session) { s.zoomOut(1) })

	keyChart   = bind("c").explained("c", "next chart: memory, utilisation, power, temperature, host RAM").changes((*Session).turnChart)
	keyNow     = bind("0").explained("0", "back to now").changes((*Session).returnToNow)
	keyPause   = bind("p").explained("p", "pause, and release the mouse so that text can be copied").changes((*Session).togglePause)
	keySave    = bind("s").explained("s", "save a plain-text report in the current folder").does((*Session).save)
	keyDismiss = bind("d").explained("d", "dismiss an ended job").does((*Session).dismiss)
	keyStop    = bind("x", "f9", "K", "T").explained("x, F9", "stop the job with its workers, after asking").does(askToStop)

	keyHelp    = bind("?", "h", "f1").explained("?, h", "this help").does(openHelp)
	keyQuit    = bind("q", "ctrl+c", "f10").explained("q, Ctrl-C", "quit").does(quit)
	keySuspend = bind("ctrl+z").does(func(*Session) Effect { return Effect{Cmd: tea.Suspend} })
)

func quit(*Session) Effect { return Effect{Cmd: tea.Quit} }

func closeScreen(*Session) Effect { return Effect{Close: true} }

func detailBindings() []binding { return []binding{keyVariables, keyTree} }

func sessionBindings() []binding {
	return []binding{
		keyChart, keyEarlier, keyLater, keyEarlierEvent, keyLaterEvent, keyZoomIn, keyZoomOut, keyNow,
		keyPause, keySave, keyDismiss, keyStop,
	}
}

func programBindings() []binding { return []binding{keyHelp, keyQuit, keySuspend} }

// moveBindings are the keys that go up and down, by a number of rows.
func moveBindings(move func(s *Session, rows int)) []binding {
	const (
		pageRows = 10
		allRows  = 1 << 20
	)
	by := func(rows int) func(*Session) {
		return func(s *Session) { move(s, rows) }
	}
	return []binding{
		keyUp.changes(by(-1)),
		bind("down", "j").changes(by(1)),
		bind("pgup").changes(by(-pageRows)),
		bind("pgdown").changes(by(pageRows)),
		bind("home", "g").changes(by(-allRows)),
		bind("end", "G").changes(by(allRows)),
	}
}

// jobBindings are the keys that go from job to job.
func jobBindings(move func(s *Session, jobs int)) []binding {
	return []binding{
		keyNextJob.changes(func(s *Session) { move(s, 1) }),
		keyPreviousJob.changes(func(s *Session) { move(s, -1) }),
	}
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
