package paint

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/charmbracelet/x/vt"
)

const width, height = 12, 5

func randomFrame(random *rand.Rand) []string {
	styles := []string{"\x1b[0;1m", "\x1b[0;38;5;33m", "\x1b[0;1;48;5;160m", ansi.ResetStyle + "\x1b[38;5;172m", ansi.ResetStyle}
	chars := []string{"a", "m", " ", " ", "─", "⣀"}
	if random.IntN(4) == 0 {
		chars = append(chars, "字")
	}
	frame := make([]string, random.IntN(height+1))
	for row := range frame {
		for length := random.IntN(width + 1); ; {
			char := chars[random.IntN(len(chars))]
			if ansi.StringWidth(frame[row]+char) > length {
				break
			}
			if random.IntN(4) == 0 {
				frame[row] += styles[random.IntN(len(styles))]
			}
			frame[row] += char
		}
		frame[row] += ansi.ResetStyle
	}
	return frame
}

func TestChangesLeaveWhatTheFrameAloneWouldShow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s screen
	changed := vt.NewEmulator(width, height)
	whole := vt.NewEmulator(width, height)
	for range 2000 {
		frame := randomFrame(random)
		_, _ = changed.Write(s.changeTo(frame))
		_, _ = whole.WriteString(ansi.CursorHomePosition + ansi.EraseScreenBelow + strings.Join(frame, "\r\n"))
		if changed.Render() != whole.Render() {
			t.Fatalf("for %q it shows\n%q, not\n%q", frame, changed.Render(), whole.Render())
		}
	}
}

func TestOnlyWhatDiffersIsSent(t *testing.T) {
	var s screen
	s.changeTo([]string{"rank 0  19.5", "rank 1  19.5"})
	if got := string(s.changeTo([]string{"rank 0  19.5", "rank 1  19.6"})); got != "\x1b[2;12H6" {
		t.Errorf("sent %q", got)
	}
}

type capture struct {
	term.File
	written bytes.Buffer
}

func (c *capture) Write(output []byte) (int, error) { return c.written.Write(output) }

func TestAFrameIsDrawnOnlyOnTheAlternateScreenAndAgainAfterEachWrite(t *testing.T) {
	out := &capture{}
	terminal := &Terminal{File: out}
	terminal.Show([]string{"frame"})
	whole := string(new(screen).changeTo([]string{"frame"}))
	for _, step := range []struct {
		written string
		draws   bool
	}{
		{ansi.RequestBackgroundColor, false},
		{ansi.SetModeAltScreenSaveCursor, true},
		{ansi.EraseEntireScreen, true},
		{ansi.ResetModeAltScreenSaveCursor, false},
		{ansi.ShowCursor, false},
		{ansi.ResetModeAltScreenSaveCursor + ansi.SetModeAltScreenSaveCursor, true},
	} {
		_, _ = terminal.Write([]byte(step.written))
		if got := out.written.String(); !strings.HasSuffix(strings.TrimSuffix(got, whole), step.written) || strings.HasSuffix(got, whole) != step.draws {
			t.Errorf("after %q came %q", step.written, got)
		}
		out.written.Reset()
	}
}

func TestWithNoAlternateScreenThePromptComesBelowTheFrame(t *testing.T) {
	out := &capture{}
	terminal := &Terminal{File: out}
	_, _ = terminal.Write([]byte(ansi.SetModeAltScreenSaveCursor))
	terminal.Show([]string{"header", "rank 0", "q quit"})
	_, _ = terminal.Write([]byte(ansi.CursorHomePosition + ansi.ResetModeAltScreenSaveCursor))
	ignoring := strings.NewReplacer(ansi.SetModeAltScreenSaveCursor, "", ansi.ResetModeAltScreenSaveCursor, "")
	shown := vt.NewEmulator(width, height)
	_, _ = shown.WriteString(ignoring.Replace(out.written.String()) + "$")
	if got := strings.Join(strings.Fields(shown.String()), " "); got != "header rank 0 $" {
		t.Errorf("it shows %q", got)
	}
}
