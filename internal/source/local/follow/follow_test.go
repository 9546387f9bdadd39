package follow

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/linux/proc"
)

const (
	oldError = "Traceback (most recent call last):\n  File \"train.py\", line 1\nKeyError: earlier\n"
	newError = "[rank1]: Traceback (most recent call last):\n[rank1]:   File \"train.py\", line 2\n[rank1]: ValueError: now\n"
)

func step(n int) string { return fmt.Sprintf("epoch 1/10 step %d/900 loss 2.5\n", n) }

func bar(n int) string {
	return fmt.Sprintf("\rEpoch 3:  30%%|███       | %d/60 [00:03<00:08,  4.00it/s, loss=0.125]", n)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// log is a file that a job has been printing to for a minute.
type log struct {
	*Place
	t       testing.TB
	file    *os.File
	attempt Attempt
}

func newLog(t testing.TB, text string) *log {
	path := filepath.Join(t.TempDir(), "log")
	writing, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	must(t, err)
	t.Cleanup(func() { writing.Close() })
	reading, err := os.Open(path)
	must(t, err)
	l := &log{New(proc.OutletOf(reading), true), t, writing, Attempt{Number: 1, Started: time.Now().Add(-time.Minute)}}
	t.Cleanup(l.Close)
	l.print(text)
	return l
}

func (l *log) print(text string) {
	_, err := l.file.WriteString(text)
	must(l.t, err)
}

// step reads on, and returns the step or -1.
func (l *log) step() int {
	l.Read(l.attempt, time.Now())
	progress, _ := l.Latest().Progress.Get()
	return progress.Step.Or(-1)
}

func (l *log) ending() string { return l.Finish(l.attempt, time.Now()).Text }

func TestOnlyThisAttemptsPartOfABacklogCounts(t *testing.T) {
	const warning = "[rank1]:[W302 22:10:00 ProcessGroupNCCL.cpp:1496] Warning: destroy_process_group() was not called\n"
	for name, test := range map[string]struct {
		text, after string
		step        int
		ending      string
	}{
		"steps":                    {step(1) + step(2), "", 2, step(2)},
		"an earlier run that died": {step(8) + step(9) + oldError + "loading\n", "", -1, "loading\n"},
		"one with ranks":           {step(8) + step(9) + newError + "loading\n", "", -1, "loading\n"},
		"one that was seen to end": {step(8) + step(9) + "loading\n", step(9), -1, "loading\n"},
		"an error just now":        {oldError + step(1) + step(2) + newError + warning, "", 2, newError + warning},
		"one without ranks":        {step(1) + step(2) + oldError, "", 2, oldError},
	} {
		l := newLog(t, test.text)
		l.attempt.After = test.after
		expect(t, name, l.step(), test.step)
		expect(t, name, l.ending(), test.ending)
	}
}

func TestNothingCountsOfALogLastWrittenBeforeTheStart(t *testing.T) {
	l := newLog(t, step(8)+step(9)+oldError)
	l.attempt.Started = time.Now().Add(time.Second)
	expect(t, "step", l.step(), -1)
	expect(t, "ending", l.ending(), "")
}

func TestTypedCommandEndsAnEarlierRunInAPane(t *testing.T) {
	for _, prompt := range []string{"bash-5.2$ ", "(env) me@node:~/work$ ", "root@node:/# ", "node% ", "❯ "} {
		b := backlog{text: step(9) + prompt + "python train.py\nloading\n" + step(1), written: time.Now(), isPane: true}
		from, _ := b.ownParts(Attempt{Started: b.written.Add(-time.Minute)})
		expect(t, prompt, b.text[from:], "loading\n"+step(1))
	}
}

func TestHalfALineWaitsButABarDoesNot(t *testing.T) {
	l := newLog(t, step(10)+step(11)+"epoch 1/10 step 12")
	expect(t, "half", l.step(), 11)
	l.print("0/900 loss 2.5\n")
	expect(t, "whole", l.step(), 120)

	l = newLog(t, bar(17))
	expect(t, "bar", l.step(), 17)
	l.print(bar(18))
	expect(t, "redrawn", l.step(), 18)
}

func TestTruncatedLogIsReadFromItsStart(t *testing.T) {
	for name, filler := range map[string]string{"shorter": "", "grown past its old end": strings.Repeat("chatter\n", 100)} {
		l := newLog(t, strings.Repeat("chatter\n", 30)+step(1)+step(2))
		l.step()
		must(t, l.file.Truncate(0))
		l.print(step(3) + filler)
		expect(t, name, l.step(), 3)
		expect(t, name, l.ending(), step(3)+filler)
	}
}

func TestHolesInALogAreNoTruncation(t *testing.T) {
	l := newLog(t, "")
	l.step()
	l.print(strings.Repeat("1234567\n", 1024))
	l.step()
	must(t, unix.Fallocate(int(l.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, 8192))
	l.print(newError)
	expect(t, "ending", l.ending(), newError)
	expect(t, "end", l.Latest().End, int64(8192+len(newError)))
}

func TestFloodIsSkipped(t *testing.T) {
	l := newLog(t, "")
	l.step()
	l.print(strings.Repeat("chatter\n", 1<<18) + step(6) + step(7))
	expect(t, "step", l.step(), 7)
	expect(t, "lines", len(l.Latest().Tail), maxTailLines)
	expect(t, "bytes", len(l.ending()), EndingBytes)
	l.print(strings.Repeat("chatter\n", 1<<18) + step(8) + strings.Repeat("chatter\n", glanceBytes/4))
	expect(t, "step further up", l.step(), 8)
}

func TestTailIsMaskedText(t *testing.T) {
	l := newLog(t, "\x1b[31mred\x1b[0m\r\n\ntoken=hunter2\a\n\r1/3\r2/3\r3/3")
	l.step()
	tail := l.Latest().Tail
	expect(t, "secret", strings.ContainsAny(tail[2], "2\a"), false)
	expect(t, "the rest", strings.Join(slices.Delete(tail, 2, 3), "|"), "red||3/3")
}

func TestTailHidesAPrivateKeyOfSeveralLines(t *testing.T) {
	const begin, end = "-----BEGIN RSA PRIVATE KEY-----\n", "-----END RSA PRIVATE KEY-----\n"
	full := strings.Repeat("body/Q7+", 8) + "\n"
	for name, printed := range map[string]string{
		"whole":         "before\n" + begin + full + full + "body==\n" + end + "after\n",
		"labelled":      "before\n0: " + begin + "0: " + full + "0: body==\n0: " + end + "after\n",
		"half printed":  "before\nafter\n" + begin + full + "body",
		"scrolled away": "body==\n" + end + "before\nafter\n",
		"only named":    "before\nexpected " + begin + "after\n",
	} {
		shown := strings.Join(new(tail).of(printed), "\n")
		if strings.Contains(shown, "body") || !strings.Contains(shown, "before") || !strings.Contains(shown, "after") {
			t.Errorf("%s: got %q", name, shown)
		}
	}
}

func TestTailKeepsWhatFollowsAByteOfAnotherEncoding(t *testing.T) {
	expect(t, "line", new(tail).of("a \x9d b \xe9\x1b[0m loss 2.5\n")[0], "a ? b ? loss 2.5")
}

func TestTailHasOnlyANestedBarsLastDrawing(t *testing.T) {
	const printed = "start\n\router 0/2\n\rinner 0/3\x1b[A\n\rinner 1/3\x1b[A\n\rinner 2/3\x1b[A"
	expect(t, "lines", strings.Join(new(tail).of(printed), "|"), "start|outer 0/2|inner 2/3")
}

func TestPaneAddsOnlyWhatIsNew(t *testing.T) {
	numbered := func(from, to int) (text string) {
		for n := from; n < to; n++ {
			text += step(n)
		}
		return text
	}
	for name, test := range map[string]struct{ before, now, added string }{
		"nothing":              {oldError + "$ run\n\n\n", oldError + "$ run\n\n\n", ""},
		"more lines":           {oldError + "$ run\n", oldError + "$ run\n" + oldError, oldError},
		"a redrawn bar":        {oldError + "1/3\n", oldError + "2/3\n", "2/3\n"},
		"scrolled":             {numbered(0, 300), numbered(200, 500), numbered(300, 500)},
		"more scrollback":      {numbered(200, 300), oldError + numbered(0, 310), numbered(300, 310)},
		"half a wrapped line":  {"tail of a line\n" + numbered(0, 5), oldError + "the tail of a line\n" + numbered(0, 6), step(5)},
		"the same error again": {oldError + numbered(0, 300), numbered(400, 700) + oldError, numbered(400, 700) + oldError},
		"cleared":              {numbered(0, 5), "new\n", "new\n"},
	} {
		var p pane
		p.add(test.before)
		end := p.end
		p.add(test.now)
		expect(t, name, p.slice(end, p.end), test.added)
	}
}

func FuzzAnyOutput(f *testing.F) {
	f.Add(step(1)+oldError, bar(2)+newError)
	f.Add("\r\n\r", "\x00\x1b[\xff\n$ x")
	f.Fuzz(func(t *testing.T, before, after string) {
		screen := &pane{}
		screen.add(before)
		screen.add(after)
		b := backlog{text: before + after, written: time.Unix(60, 0), isPane: true}
		if progress, errors := b.ownParts(Attempt{Started: time.Unix(0, 0), After: before}); progress > errors || errors > len(b.text) {
			t.Errorf("progress from %d and errors from %d, of %d", progress, errors, len(b.text))
		}
		for _, line := range new(tail).of(screen.shown(0) + after) {
			if strings.ContainsAny(line, "\x1b\r\n\a") {
				t.Errorf("the tail has %q", line)
			}
		}
	})
}
