package screen

import (
	"slices"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// Config is what stays the same while the view runs. The fields are as in ui.Options.
type Config struct {
	Replay     bool
	Stop       func([]stop.Target, syscall.Signal) error
	NoStop     string
	Save       func(*state.State) (string, error)
	ReadSource state.ReadSource
}

// News is the message for a look, or for the lack of one. The fields are as in ui.Update.
type News struct {
	State  *state.State
	Stale  time.Duration
	Cause  Cause
	Notice string
}

// Cause is why a look is overdue.
type Cause int

// The causes.
const (
	SilentDriver Cause = iota
	SlowDriver
	NotTheDriver
)

// outcome is the message for the result of work that was done apart from the view.
type outcome string

// Session is what all screens share: the figures, and where the user is in them. Only a Screen's Update gets it.
type Session struct {
	Theme         *draw.Theme
	config        Config
	width, height int

	latest  *state.State
	frozen  *state.State // while paused
	stale   time.Duration
	cause   Cause
	notice  string
	message string // the answer to the last key
	// messageSince is the time of the first look that found the message there.
	messageSince time.Time

	selection rowKey
	chosen    bool // the user has moved the selection, so it no longer follows the worst finding
	// newRunAtChoice is the id of the Scene's newRun when the user last chose.
	newRunAtChoice string
	reading        bool // a page about the selection is open, so that must stay
	filter         filter
	tagged         map[rowKey]bool
	unfolded       map[string]bool // by job id
	dismissed      map[string]bool // by job id
	cursor         time.Time       // zero when live
	zoom           time.Duration   // zero to fit the job's age
	// firstTopic is the chart that the user put first, in topics.
	firstTopic opt.Value[int]
	quotes     quotes

	// scene is what the user is looking at, and so what a key acts on.
	scene *Scene
}

// NewSession starts at the latest look, or in a replay at the last failure.
func NewSession(config Config, theme *draw.Theme, first News) *Session {
	s := &Session{
		Theme: theme, config: config,
		tagged: map[rowKey]bool{}, unfolded: map[string]bool{}, dismissed: map[string]bool{},
	}
	s.Update(first)
	if config.Replay {
		s.seekLastFailure()
	}
	return s
}

// Update takes from a message what does not depend on the screen.
func (s *Session) Update(message tea.Msg) {
	s.reading = false
	switch message := message.(type) {
	case News:
		s.stale = message.Stale
		s.cause = message.Cause
		s.notice = message.Notice
		if message.State != nil {
			s.latest = message.State
			s.expireMessage()
		}
	case tea.WindowSizeMsg:
		s.width, s.height = message.Width, message.Height
	case tea.KeyPressMsg:
		s.message = ""
		s.messageSince = time.Time{}
	case quotes:
		s.quotes = message
	case outcome:
		s.message = string(message)
	}
}

// expireMessage gives a live view its keys back. Hours later, "Stopped." would be read as news of another job.
func (s *Session) expireMessage() {
	const messageLasts = 30 * time.Second
	switch {
	case s.message == "" || s.Paused() || !s.cursor.IsZero():
		s.messageSince = time.Time{}
	case s.messageSince.IsZero():
		s.messageSince = s.latest.Time
	case s.latest.Time.Sub(s.messageSince).Abs() >= messageLasts:
		s.message = ""
	}
}

// Paused reports whether the user holds the screen still.
func (s *Session) Paused() bool { return s.frozen != nil }

// present is the newest State that the user has let in.
func (s *Session) present() *state.State {
	if s.Paused() {
		return s.frozen
	}
	return s.latest
}

func (s *Session) togglePause() {
	if s.Paused() {
		s.frozen = nil
	} else {
		s.frozen = s.latest
	}
}

func (s *Session) choose(key rowKey) {
	s.selection = key
	s.chosen = true
	if run := s.scene.newRun; run != nil {
		s.newRunAtChoice = run.ID
	}
}

func (s *Session) moveSelection(rows int) {
	keys := s.scene.selectable()
	if len(keys) == 0 {
		return
	}
	at := slices.Index(keys, s.selection) + rows
	s.choose(keys[min(max(at, 0), len(keys)-1)])
}

// moveJob selects the first row of another job, going round at either end.
func (s *Session) moveJob(jobs int) {
	firsts := slices.CompactFunc(s.scene.selectable(), func(a, b rowKey) bool { return a.job == b.job })
	if len(firsts) == 0 {
		return
	}
	at := slices.IndexFunc(firsts, func(key rowKey) bool { return key.job == s.selection.job })
	s.choose(firsts[(at+jobs+len(firsts))%len(firsts)])
}

func (s *Session) dismiss() Effect {
	j := s.scene.job
	if j == nil || j.Phase != state.Ended {
		s.message = "Only a job that has ended can be dismissed."
		return Effect{}
	}
	s.dismissed[j.ID] = true
	return Effect{Close: true}
}

func (s *Session) save() Effect {
	save := s.config.Save
	shown := s.present()
	if save == nil || shown == nil {
		return Effect{}
	}
	return Effect{Cmd: func() tea.Msg {
		path, err := save(shown)
		if err != nil {
			return outcome("Not saved: " + err.Error())
		}
		return outcome("Saved " + path)
	}}
}
