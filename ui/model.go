package ui

import (
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/internal/model/state"
)

type page int

const (
	mainPage page = iota
	detailsPage
	helpPage
)

// model is the state of the view. Only Update changes it, except for what drawing learns of the layout.
type model struct {
	options  Options
	backdrop backdrop
	theme    *theme
	hungUp   func() bool
	err      error

	width, height int
	latest        *state.State
	frozen        *state.State // while paused
	stale         time.Duration
	notice        string
	message       string // the answer to the last key

	page      page
	selection rowKey
	chosen    bool // the user has moved the selection, so it no longer follows the worst finding
	tagged    map[rowKey]bool
	unfolded  map[string]bool // by job id
	dismissed map[string]bool
	cursor    time.Time     // zero when live
	zoom      time.Duration // zero to fit the job's age
	box       *stopBox

	// Learnt while drawing:
	firstRow, pageTop int
	anchor            string // the section of the details to scroll to
	targets           []rowKey
}

func newModel(options Options, profile colorprofile.Profile) *model {
	m := &model{
		options: options, backdrop: backdropOf(profile), latest: options.First, notice: options.Notice, hungUp: func() bool { return false },
		tagged: map[rowKey]bool{}, unfolded: map[string]bool{}, dismissed: map[string]bool{},
	}
	m.theme = newTheme(m.backdrop, options.ASCII)
	if m.isReplay() {
		m.seekLastFailure()
	}
	return m
}

func (m *model) isReplay() bool { return m.options.Next == nil }

// outcome is the result of work that was done apart from the view.
type outcome string

func (m *model) Init() tea.Cmd {
	if m.backdrop == unknownBackdrop {
		return tea.Batch(tea.RequestBackgroundColor, m.await())
	}
	return m.await()
}

func (m *model) await() tea.Cmd {
	next, hungUp := m.options.Next, m.hungUp
	return func() tea.Msg {
		for next == nil && !hungUp() {
			time.Sleep(2 * time.Second)
		}
		if next == nil || hungUp() {
			return tea.QuitMsg{}
		}
		return next()
	}
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case Update:
		return m, m.receive(message)
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.BackgroundColorMsg:
		if m.backdrop = lightBackdrop; message.IsDark() {
			m.backdrop = darkBackdrop
		}
		m.theme = newTheme(m.backdrop, m.options.ASCII)
	case tea.KeyPressMsg:
		return m, m.press(message.String())
	case tea.MouseClickMsg:
		m.click(message.Y)
	case tea.MouseWheelMsg:
		if message.Button == tea.MouseWheelUp && m.box == nil {
			m.move(-1)
		} else if message.Button == tea.MouseWheelDown && m.box == nil {
			m.move(1)
		}
	case outcome:
		m.message = string(message)
	}
	return m, nil
}

func (m *model) receive(u Update) tea.Cmd {
	if u.Err != nil {
		m.err = u.Err
		return tea.Quit
	}
	if m.stale, m.notice = u.Stale, u.Notice; u.State != nil {
		m.latest = u.State
	}
	m.followStop()
	if u.Bell {
		return tea.Batch(tea.Raw("\a"), m.await())
	}
	return m.await()
}

func (m *model) click(y int) {
	if m.box != nil || y < 0 || y >= len(m.targets) || m.targets[y] == (rowKey{}) {
		return
	}
	if m.chosen && m.selection == m.targets[y] {
		m.open()
	}
	m.selection, m.chosen = m.targets[y], true
}

// present is the newest State that the user has let in.
func (m *model) present() *state.State {
	if m.frozen != nil {
		return m.frozen
	}
	return m.latest
}

func (m *model) View() tea.View {
	view := tea.NewView(m.frame())
	view.AltScreen = true
	if !m.options.NoMouse && m.frozen == nil {
		view.MouseMode = tea.MouseModeCellMotion
	}
	return view
}
