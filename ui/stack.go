package ui

import (
	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/ui/internal/screen"
)

// stack holds the open screens: the overview, and above it any page and any dialog.
type stack []screen.Screen

// update gives a message to the top screen, and does what that asks.
func (s stack) update(session *screen.Session, message tea.Msg) (stack, tea.Cmd) {
	top := len(s) - 1
	updated, effect := s[top].Update(session, message)
	s[top] = updated
	if effect.Close && top > 0 {
		s[top] = nil
		s = s[:top]
	}
	if effect.Open != nil {
		s = append(s, effect.Open)
	}
	return s, effect.Cmd
}

func (s stack) fit(scene *screen.Scene) {
	for i := range s {
		s[i] = s[i].Fit(scene)
	}
}

func (s stack) view(scene *screen.Scene) []string {
	top := len(s) - 1
	below := func() []string { return s[:top].view(scene) }
	return s[top].View(scene, below)
}
