// Package screen has the screens of the live view: the overview, a row's details, a job's log and its stacks, the
// help, the filter's prompt and the stop dialog.
//
// A message passes through three steps. The top Screen's Update answers it, and may change the Session, which is
// what all screens share. Session.Settle then makes a Scene of that. Last, each Screen is fitted to the Scene.
// So the selection and all scrolling are settled before View, which only reads.
//
// A new screen is a file with a type that implements Screen, and a binding that opens it. One that scrolls
// embeds a pager, as help does, and one with keys of its own gets a section in help.go. A new column is defined in
// columns.go, and has its place in a list in format.go.
package screen

import tea "charm.land/bubbletea/v2"

// Screen is a value: its methods return a changed copy, and leave it as it is.
type Screen interface {
	// Update answers a message while the screen is on top.
	Update(s *Session, message tea.Msg) (Screen, Effect)
	// Fit settles the layout and the scrolling after any change.
	Fit(sc *Scene) Screen
	// View returns lines that fit the pane. below draws the screen under this one, for a dialog to cover.
	View(sc *Scene, below func() []string) []string
	// bindings answer its keys, and make its key bar and its part of the help.
	bindings() []binding
}

// Effect is what a screen asks of the view. The zero Effect is nothing.
type Effect struct {
	// Close takes the screen away, unless it is the overview.
	Close bool
	// Open goes on top, after any Close.
	Open Screen
	Cmd  tea.Cmd
	// scrollRows is for the pager of the screen itself.
	scrollRows int
}

// switchTo opens a page in place of any other, so that Esc always leads to the overview.
func switchTo(page Screen) Effect { return Effect{Close: true, Open: page} }
