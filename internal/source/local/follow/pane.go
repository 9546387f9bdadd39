package follow

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/linux/tool"
)

const (
	tmuxTimeout = time.Second
	// These are the rows of scrollback that a capture takes. A launcher's report scrolls the error far up.
	usualScrollback, fullScrollback = "-300", "-2000"
	// maxRedrawnLines is how far above the end a program may still change what it printed.
	maxRedrawnLines = 100
)

var (
	paneID = regexp.MustCompile(`^%\d+$`)

	errOtherTerminal = errors.New("the pane is not the job's terminal")
)

// pane makes a growing text of a tmux pane, by adding what each capture has that the one before lacked.
type pane struct {
	proc.Pane
	terminal proc.FileID

	lines   []string // of the last capture
	recent  string   // the end of the text
	end     int64
	written time.Time
}

func (p *pane) update(thorough bool) (int64, time.Time, error) {
	if !paneID.MatchString(p.ID) {
		return 0, time.Time{}, errOtherTerminal
	}
	scrollback := usualScrollback
	if thorough {
		scrollback = fullScrollback
	}
	answer, err := tool.Output(tmuxTimeout, "tmux", "-u", "-S", p.Socket,
		"display-message", "-p", "-t", p.ID, "#{alternate_on} #{pane_tty}", ";", "capture-pane", "-p", "-J", "-t", p.ID, "-S", scrollback)
	if err != nil {
		return 0, time.Time{}, err
	}
	header, capture, _ := strings.Cut(answer, "\n")
	alternate, terminal, _ := strings.Cut(header, " ")
	info, err := os.Stat(terminal)
	if id, _ := proc.Identify(terminal); err != nil || id != p.terminal {
		return 0, time.Time{}, errOtherTerminal
	}
	if alternate == "1" {
		return 0, time.Time{}, errors.New("a full-screen program covers the pane")
	}
	p.written = info.ModTime()
	p.add(capture)
	return p.end, p.written, nil
}

func (p *pane) add(capture string) {
	var lines []string
	for line := range strings.Lines(strings.TrimRight(capture, " \n")) {
		lines = append(lines, strings.TrimRight(line, " \n")+"\n")
	}
	added := strings.Join(lines[firstNew(p.lines, lines):], "")
	p.lines = lines
	p.end += int64(len(added))
	p.recent += added
	p.recent = p.recent[max(len(p.recent)-EndingBytes, 0):]
}

// firstNew returns the index of the first line that an earlier capture did not have. Either capture may reach further up.
func firstNew(before, now []string) int {
	first, longest := 0, 0
	try := func(inBefore, inNow int) {
		same := 0
		for inBefore+same < len(before) && inNow+same < len(now) && before[inBefore+same] == now[inNow+same] {
			same++
		}
		if same > longest && len(before)-(inBefore+same) <= maxRedrawnLines {
			first = inNow + same
			longest = same
		}
	}
	for _, top := range []int{0, 1} { // a capture may begin in the middle of a wrapped line
		for i := top; i < len(before); i++ {
			try(i, top)
		}
		for i := top; i < len(now); i++ {
			try(top, i)
		}
	}
	return first
}

func (p *pane) slice(from, to int64) string {
	start := p.end - int64(len(p.recent))
	return p.recent[max(from-start, 0):max(to-start, 0)]
}

func (p *pane) shown(int64) string {
	return strings.Join(p.lines[max(len(p.lines)-maxTailLines, 0):], "")
}

func (p *pane) path() string { return p.ID }

func (p *pane) close() {}
