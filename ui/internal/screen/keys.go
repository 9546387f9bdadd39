package screen

import (
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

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
