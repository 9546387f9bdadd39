package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// stopBox asks before a job is stopped. Only y goes ahead: TERM first, and then it offers KILL.
type stopBox struct {
	what, owner string
	targets     []stop.Target
	termSent    bool
	// patience counts the looks that the processes are given to obey TERM.
	patience int
}

const looksBeforeKill = 2

func (m *model) askToStop() {
	j := m.scene().job
	switch {
	case m.options.Stop == nil:
		m.message = m.options.NoStop
		return
	case j == nil:
		m.message = "Select a job to stop."
		return
	}
	// The user may be looking at the past, but signals go to the present.
	if j = m.latest.Job(j.ID); j == nil || j.End != nil {
		m.message = "That job has ended."
		return
	}
	var only []int
	for key := range m.tagged {
		if key.job == j.ID {
			only = append(only, key.number)
		}
	}
	targets, err := stop.Plan(j, only)
	if err != nil {
		m.message = "It cannot be stopped: " + err.Error() + "."
		return
	}
	m.box = &stopBox{what: "job " + j.Label + " (" + j.Title + ")", owner: j.User, targets: targets}
	if j.Lone {
		m.box.what = j.Title
	} else if len(only) > 0 {
		m.box.what = humanize.Numbered("rank", only) + " of " + m.box.what
	}
}

func (m *model) answer(key string) tea.Cmd {
	box, send := m.box, m.options.Stop
	if key != "y" && key != "Y" {
		m.box = nil
		return nil
	}
	if box.patience > 0 { // a y that was held down must not run on into KILL
		return nil
	}
	signal, targets := syscall.SIGTERM, box.targets
	if box.termSent {
		signal, m.box = syscall.SIGKILL, nil
	}
	box.termSent, box.patience = true, looksBeforeKill
	clear(m.tagged)
	return func() tea.Msg {
		if err := send(targets, signal); err != nil {
			return outcome("Not stopped: " + err.Error())
		}
		return nil
	}
}

// followStop strikes off what has obeyed TERM, and closes the box once all has.
func (m *model) followStop() {
	if m.box == nil || !m.box.termSent {
		return
	}
	m.box.patience = max(m.box.patience-1, 0)
	m.box.targets = slices.DeleteFunc(slices.Clone(m.box.targets), func(t stop.Target) bool { return !isAlive(m.latest, t.ProcessID) })
	if len(m.box.targets) == 0 {
		m.box, m.message = nil, "Stopped."
	}
}

func isAlive(s *state.State, id sample.ProcessID) bool {
	return slices.ContainsFunc(s.Jobs, func(j state.Job) bool {
		return slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return !r.Gone && r.Program != nil && r.Program.ProcessID == id }) ||
			slices.ContainsFunc(j.Helpers, func(h state.Helper) bool { return h.Program.ProcessID == id })
	})
}

func (b *stopBox) content(t *theme, width int) (body []*line, choices *line) {
	question, yes := "Stop "+b.what+"?", "send TERM"
	if b.termSent {
		question, yes = "TERM was sent. Still running:", "send KILL"
	}
	var bytes opt.Value[int64]
	var kinds []string
	pids := map[string][]string{}
	for _, target := range b.targets {
		kind := target.What
		if target.IsRank && strings.HasPrefix(kind, "rank") {
			kind = "rank"
		}
		if pids[kind] = append(pids[kind], strconv.Itoa(target.PID)); len(pids[kind]) == 1 {
			kinds = append(kinds, kind)
		}
		bytes = opt.Sum(bytes, target.Bytes)
	}
	body = append(body, text(strong, question).cut(width, t.ellipsis))
	body = append(body, text(muted, "owner ").add(plain, b.owner).add(muted, "  memory ").add(plain, humanize.Maybe(bytes, humanize.Size)))
	for _, kind := range kinds {
		lead := text(muted, fmt.Sprintf("%s: ", humanize.Count(len(pids[kind]), kind)))
		body = append(body, wrapped(lead, plain, strings.Join(pids[kind], " "), width)...)
	}
	choices = text(badge, " Cancel ").add(muted, " Enter   ")
	if b.patience == 0 {
		choices.add(critical, "y").add(plain, " "+yes)
	}
	return body, choices
}

// over replaces the middle lines of a frame with the box. In a tiny pane the question and the choices stay.
func (b *stopBox) over(lines []*line, sc *scene, height int) []*line {
	const widest, frameRows = 72, 4
	width := max(min(sc.width-4, widest), 1)
	body, choices := b.content(sc.theme, width)
	boxed := []*line{body[0], choices}
	if height > frameRows {
		margin := (sc.width - width - 4) / 2
		edge := func(left, right int) *line {
			return new(line).space(margin).add(critical, sc.corners[left]).repeat(critical, sc.rule, width+2).add(critical, sc.corners[right])
		}
		boxed = []*line{edge(0, 1)}
		for _, l := range append(body[:min(len(body), height-frameRows)], new(line), choices) {
			inside := l.cut(width, sc.ellipsis).padTo(width)
			boxed = append(boxed, new(line).space(margin).add(critical, sc.axis+" ").join(inside).add(critical, " "+sc.axis))
		}
		boxed = append(boxed, edge(3, 2))
	}
	for len(lines) < height {
		lines = append(lines, new(line))
	}
	copy(lines[max(height-len(boxed), 0)/2:], boxed)
	return lines
}
