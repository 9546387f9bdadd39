package ui

import (
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/ddptop/ddptop/ui/internal/draw"
	"github.com/ddptop/ddptop/ui/internal/paint"
	"github.com/ddptop/ddptop/ui/internal/screen"
)

// hangUpInterval is how often a replay, which waits for no news, looks whether its terminal is still there.
const hangUpInterval = 2 * time.Second

// model is the state of the view. Only Update changes it.
type model struct {
	options Options
	// terminal is nil where frames are only built, as in tests.
	terminal *paint.Terminal
	palette  draw.Palette
	err      error

	width, height int
	session       *screen.Session
	scene         *screen.Scene
	screens       stack

	paintedAt time.Time
	// frameIsOwed is true while a frameDue is on its way.
	frameIsOwed bool
}

// frameDue asks for the frame that was put off.
type frameDue struct{}

func newModel(options Options, profile colorprofile.Profile) *model {
	palette := draw.PaletteFor(profile)
	config := screen.Config{
		Replay: options.Next == nil, Stop: options.Stop, NoStop: options.NoStop, Save: options.Save, ReadSource: options.ReadSource,
	}
	first := screen.News{State: options.First, Notice: options.Notice}
	m := &model{
		options: options,
		palette: palette,
		session: screen.NewSession(config, draw.NewTheme(palette, options.ASCII), first),
		screens: stack{screen.NewOverview()},
	}
	m.settle()
	return m
}

func (m *model) Init() tea.Cmd {
	if m.palette == draw.MidTones {
		return tea.Batch(tea.RequestBackgroundColor, m.awaitNews())
	}
	return m.awaitNews()
}

// awaitNews returns the next Update, or quits once the terminal has gone.
func (m *model) awaitNews() tea.Cmd {
	next := m.options.Next
	return guarded(func() tea.Msg {
		for !terminalHungUp() {
			if next != nil {
				return next()
			}
			time.Sleep(hangUpInterval)
		}
		return tea.QuitMsg{}
	})
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	if _, isDue := message.(frameDue); isDue {
		m.frameIsOwed = false
		m.paint()
		return m, nil
	}
	command := m.update(message)
	if m.terminal == nil {
		return m, command
	}
	if _, resized := message.(tea.WindowSizeMsg); resized {
		// This cannot wait: a frame of the old size would wrap, if the terminal had to draw it again.
		m.terminal.Forget()
		m.paint()
		return m, command
	}
	return m, tea.Batch(command, m.paintSoon())
}

// paintSoon paints now, unless that was just done. A frame for each turn of a mouse wheel would choke a slow link.
func (m *model) paintSoon() tea.Cmd {
	if m.frameIsOwed {
		return nil
	}
	wait := time.Second/framesPerSecond - time.Since(m.paintedAt)
	if wait <= 0 {
		m.paint()
		return nil
	}
	m.frameIsOwed = true
	return tea.Tick(wait, func(time.Time) tea.Msg { return frameDue{} })
}

func (m *model) paint() {
	m.terminal.Show(m.lines())
	m.paintedAt = time.Now() // after the write, so that keys catch up where the terminal is slow
}

func (m *model) update(message tea.Msg) tea.Cmd {
	switch message := message.(type) {
	case Update:
		return m.receive(message)
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.BackgroundColorMsg:
		m.palette = draw.OnLight
		if message.IsDark() {
			m.palette = draw.OnDark
		}
		m.session.Theme = draw.NewTheme(m.palette, m.options.ASCII)
	}
	return m.dispatch(message)
}

func (m *model) receive(u Update) tea.Cmd {
	if u.Err != nil {
		m.err = u.Err
		return tea.Quit
	}
	command := m.dispatch(screen.News{State: u.State, Stale: u.Stale, Cause: u.Cause, Notice: u.Notice})
	var bell tea.Cmd
	if u.Bell {
		bell = tea.Raw("\a")
	}
	return tea.Batch(command, bell, m.awaitNews())
}

// dispatch passes a message to the session and to the top screen.
func (m *model) dispatch(message tea.Msg) tea.Cmd {
	m.session.Update(message)
	screens, command := m.screens.update(m.session, message)
	m.screens = screens
	m.settle()
	return guarded(command)
}

func (m *model) settle() {
	m.scene = m.session.Settle()
	if m.hasSize() {
		m.screens.fit(m.scene)
	}
}

// hasSize is false until the terminal has told it.
func (m *model) hasSize() bool { return m.width > 0 && m.height > 0 }

// View has only the terminal's modes. The frame goes through package paint.
func (m *model) View() tea.View {
	view := tea.View{AltScreen: true}
	if !m.options.NoMouse && !m.session.Paused() {
		view.MouseMode = tea.MouseModeCellMotion
	}
	return view
}

// lines draws the whole pane. No line is wider than the pane, and there are no more lines than it has.
func (m *model) lines() []string {
	if !m.hasSize() {
		return nil
	}
	return m.screens.view(m.scene)
}
