package screen

import (
	"slices"
	"strconv"
	"strings"
	"syscall"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// looksBeforeKill is how long processes are given to obey TERM.
const looksBeforeKill = 2

var keyYes = bind("y", "Y").explained("y", "send TERM, and then KILL to what is left; any other key cancels")

// stopDialog asks before a job is stopped. Only y goes ahead: TERM first, and then it offers KILL.
type stopDialog struct {
	what, owner string
	targets     []stop.Target
	termSent    bool
	looksToWait int // until KILL is offered
}

func askToStop(s *Session) Effect {
	if s.config.Stop == nil {
		s.message = s.config.NoStop
		return Effect{}
	}
	if s.scene.job == nil {
		s.message = "Select a job to stop."
		return Effect{}
	}
	// The user may be looking at the past, but signals go to the present.
	j := s.latest.Job(s.scene.job.ID)
	if j == nil || j.End != nil {
		s.message = "That job has ended."
		return Effect{}
	}
	var taggedRanks []int
	for key := range s.tagged {
		if key.job == j.ID {
			taggedRanks = append(taggedRanks, key.number)
		}
	}
	targets, err := stop.Plan(j, taggedRanks)
	if err != nil {
		s.message = "It cannot be stopped: " + err.Error() + "."
		return Effect{}
	}
	what := "job " + j.Label + " (" + j.Title + ")"
	if j.Lone {
		what = j.Title
	} else if len(taggedRanks) > 0 {
		what = humanize.Numbered("rank", taggedRanks) + " of " + what
	}
	return Effect{Open: stopDialog{what: what, owner: j.User, targets: targets}}
}

func (d stopDialog) bindings() []binding {
	return []binding{keyYes.does(d.sendSignal), bind("ctrl+c").does(quit)}
}

func (d stopDialog) Update(s *Session, message tea.Msg) (Screen, Effect) {
	var effect Effect
	switch message := message.(type) {
	case tea.KeyPressMsg:
		if b, bound := bindingFor(message, d.bindings()); bound {
			return d, b.act(s)
		}
		effect.Close = true
	case News:
		effect = d.strikeOffEnded(s)
	}
	return d, effect
}

func (d stopDialog) sendSignal(s *Session) Effect {
	if d.looksToWait > 0 { // a y that was held down must not run on into KILL
		return Effect{}
	}
	signal := syscall.SIGTERM
	if d.termSent {
		signal = syscall.SIGKILL
	}
	d.termSent = true
	d.looksToWait = looksBeforeKill
	clear(s.tagged)
	send := s.config.Stop
	effect := Effect{Close: true, Cmd: func() tea.Msg {
		if err := send(d.targets, signal); err != nil {
			return outcome("Not stopped: " + err.Error())
		}
		return nil
	}}
	if signal == syscall.SIGTERM {
		effect.Open = d
	}
	return effect
}

// strikeOffEnded drops what has obeyed TERM, and closes the dialog once all has.
func (d *stopDialog) strikeOffEnded(s *Session) Effect {
	if !d.termSent {
		return Effect{}
	}
	d.looksToWait = max(d.looksToWait-1, 0)
	d.targets = list.Filter(d.targets, func(t stop.Target) bool { return isAlive(s.latest, t.ProcessID) })
	if len(d.targets) > 0 {
		return Effect{}
	}
	s.message = "Stopped."
	return Effect{Close: true}
}

func isAlive(s *state.State, id sample.ProcessID) bool {
	isRank := func(r state.Rank) bool { return !r.Gone && r.Program != nil && r.Program.ProcessID == id }
	isHelper := func(h state.Helper) bool { return h.Program.ProcessID == id }
	return slices.ContainsFunc(s.Jobs, func(j state.Job) bool {
		return slices.ContainsFunc(j.Ranks, isRank) || slices.ContainsFunc(j.Helpers, isHelper)
	})
}

func (d stopDialog) Fit(*Scene) Screen { return d }

// View covers the middle lines of the screen below. In a tiny pane the question and the choices stay.
func (d stopDialog) View(sc *Scene, below func() []string) []string {
	const (
		maxWidth  = 72
		frameRows = 4 // two borders, the choices and a blank line above them
	)
	width := max(min(sc.width-draw.BoxFrameWidth, maxWidth), 1)
	body := d.body(sc, width)
	var box []string
	if sc.height > frameRows {
		body = body[:min(len(body), sc.height-frameRows)]
		box = sc.Box(append(body, new(draw.Line), d.choices()), draw.Critical, width, sc.width)
	} else {
		box = sc.Render([]*draw.Line{body[0], d.choices()}, sc.width)
	}
	lines := make([]string, sc.height)
	copy(lines, below())
	copy(lines[max(sc.height-len(box), 0)/2:], box)
	return lines
}

// body is the question, then the owner, the memory, and the pids of each role.
func (d stopDialog) body(sc *Scene, width int) []*draw.Line {
	var bytes opt.Value[int64]
	var roles []string
	pids := map[string][]string{}
	for _, target := range d.targets {
		role := target.What
		if target.IsRank && strings.HasPrefix(role, "rank") {
			role = "rank"
		}
		if !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
		pids[role] = append(pids[role], strconv.Itoa(target.PID))
		bytes = opt.Sum(bytes, target.Bytes)
	}
	question := "Stop " + d.what + "?"
	if d.termSent {
		question = "TERM was sent. Still running:"
	}
	lines := []*draw.Line{
		draw.Text(draw.Strong, question).Cut(width, sc.Ellipsis),
		draw.Text(draw.Muted, "owner ").Add(draw.Plain, d.owner).Add(draw.Muted, "  memory ").Add(draw.Plain, size(bytes)),
	}
	for _, role := range roles {
		lead := draw.Text(draw.Muted, humanize.Count(len(pids[role]), role)+": ")
		lines = append(lines, draw.Wrapped(lead, draw.Plain, strings.Join(pids[role], " "), width)...)
	}
	return lines
}

func (d stopDialog) choices() *draw.Line {
	l := draw.Text(draw.Badge, " Cancel ").Add(draw.Muted, " "+keyEnter.label+"   ")
	switch {
	case d.looksToWait > 0:
		return l
	case d.termSent:
		return l.Add(draw.Critical, keyYes.label).Add(draw.Plain, " send KILL")
	}
	return l.Add(draw.Critical, keyYes.label).Add(draw.Plain, " send TERM")
}
