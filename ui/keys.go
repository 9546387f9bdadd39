package ui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/state"
)

// binding is one action. The same table drives the keys and the help.
type binding struct {
	keys  []string
	shown string // empty where the line above covers it
	help  string
	act   func(*model) tea.Cmd
}

func does(action func(*model)) func(*model) tea.Cmd {
	return func(m *model) tea.Cmd {
		action(m)
		return nil
	}
}

func by(action func(*model, int), amount int) func(*model) tea.Cmd {
	return does(func(m *model) { action(m, amount) })
}

const (
	pageRows = 10
	allRows  = 1 << 20
)

func bindings() []binding {
	return []binding{
		{[]string{"up", "k"}, "Up Down, j k", "select a row; also PgUp, PgDn, Home, End and the mouse", by((*model).move, -1)},
		{[]string{"down", "j"}, "", "", by((*model).move, 1)},
		{[]string{"pgup"}, "", "", by((*model).move, -pageRows)},
		{[]string{"pgdown"}, "", "", by((*model).move, pageRows)},
		{[]string{"home", "g"}, "", "", by((*model).move, -allRows)},
		{[]string{"end", "G"}, "", "", by((*model).move, allRows)},
		{[]string{"tab"}, "Tab", "next job", by((*model).moveJob, 1)},
		{[]string{"shift+tab"}, "", "", by((*model).moveJob, -1)},
		{[]string{"enter"}, "Enter", "details and all advice; unfold a folded row", does((*model).open)},
		{[]string{"e"}, "e, t", "a rank's variables; its process tree", does(func(m *model) { m.openAt(variablesSection) })},
		{[]string{"t"}, "", "", does(func(m *model) { m.openAt(processesSection) })},
		{[]string{"esc"}, "Esc", "back", does((*model).back)},
		{[]string{"left"}, "Left Right", "move in time", by((*model).seek, -1)},
		{[]string{"right"}, "", "", by((*model).seek, 1)},
		{[]string{"["}, "[ ]", "previous and next event", by((*model).seekEvent, -1)},
		{[]string{"]"}, "", "", by((*model).seekEvent, 1)},
		{[]string{"+", "="}, "+ -", "zoom in and out", by((*model).zoomBy, -1)},
		{[]string{"-", "_"}, "", "", by((*model).zoomBy, 1)},
		{[]string{"0"}, "0", "back to now", does((*model).returnToNow)},
		{[]string{"p"}, "p", "pause, and release the mouse so that text can be copied", does((*model).togglePause)},
		{[]string{"s"}, "s", "save a plain-text report in the current folder", (*model).save},
		{[]string{"d"}, "d", "dismiss an ended job", does((*model).dismiss)},
		{[]string{"x", "f9", "K", "T"}, "x, F9", "stop the job with its workers, after asking", does((*model).askToStop)},
		{[]string{"space"}, "Space", "tag a rank, so that x stops only those", does((*model).tag)},
		{[]string{"?", "h", "f1"}, "?, h", "this help", does((*model).toggleHelp)},
		{[]string{"q", "ctrl+c", "f10"}, "q, Ctrl-C", "quit", func(*model) tea.Cmd { return tea.Quit }},
		{[]string{"ctrl+z"}, "", "", func(*model) tea.Cmd { return tea.Suspend }},
	}
}

func (m *model) press(key string) tea.Cmd {
	m.message = ""
	if m.box != nil && key != "ctrl+c" {
		return m.answer(key)
	}
	for _, b := range bindings() {
		if slices.Contains(b.keys, key) {
			return b.act(m)
		}
	}
	return nil
}

func (m *model) move(step int) {
	if m.page != mainPage {
		m.pageTop = max(m.pageTop+step, 0)
		return
	}
	keys := m.scene().selectable()
	if len(keys) > 0 {
		at := slices.Index(keys, m.selection) + step
		m.selection, m.chosen = keys[min(max(at, 0), len(keys)-1)], true
	}
}

func (m *model) moveJob(step int) {
	firsts := slices.CompactFunc(m.scene().selectable(), func(a, b rowKey) bool { return a.job == b.job })
	if len(firsts) > 0 {
		at := slices.IndexFunc(firsts, func(key rowKey) bool { return key.job == m.selection.job })
		m.selection, m.chosen, m.pageTop = firsts[(at+step+len(firsts))%len(firsts)], true, 0
	}
}

func (m *model) open() {
	switch m.scene(); {
	case m.page != mainPage:
		m.page = mainPage
	case m.selection.kind == foldRow:
		m.unfolded[m.selection.job] = !m.unfolded[m.selection.job]
	default:
		m.openAt("")
	}
}

func (m *model) openAt(section string) {
	if m.scene(); m.selection.kind == rankRow || m.selection.kind == otherRow {
		m.page, m.pageTop, m.anchor, m.chosen = detailsPage, 0, section, true
	}
}

func (m *model) back() {
	switch {
	case m.page != mainPage:
		m.page = mainPage
	case len(m.tagged) > 0:
		clear(m.tagged)
	case m.unfolded[m.selection.job]:
		delete(m.unfolded, m.selection.job)
	default:
		m.returnToNow()
	}
}

func (m *model) toggleHelp() {
	if m.pageTop = 0; m.page == helpPage {
		m.page = mainPage
	} else {
		m.page = helpPage
	}
}

func (m *model) togglePause() {
	if m.frozen == nil {
		m.frozen = m.latest
	} else {
		m.frozen = nil
	}
}

func (m *model) tag() {
	if m.scene(); m.selection.kind != rankRow || m.page != mainPage {
		return
	}
	if m.tagged[m.selection] {
		delete(m.tagged, m.selection)
	} else {
		m.tagged[m.selection] = true
	}
	m.move(1)
}

func (m *model) dismiss() {
	if j := m.scene().job; j != nil && j.Phase == state.Ended {
		m.dismissed[j.ID], m.page = true, mainPage
	} else {
		m.message = "Only a job that has ended can be dismissed."
	}
}

func (m *model) save() tea.Cmd {
	save, s := m.options.Save, m.present()
	if save == nil || s == nil {
		return nil
	}
	return func() tea.Msg {
		path, err := save(s)
		if err != nil {
			return outcome("Not saved: " + err.Error())
		}
		return outcome("Saved " + path)
	}
}
