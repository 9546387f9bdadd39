package joblog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/site"
)

// writer is the traceback that one rank is printing.
type writer struct {
	frames   []sample.Frame // the outermost first
	open     bool           // its exception is still to come
	inFrames bool           // the last line was one of it
	chained  bool
	// interruptions are the ordinary lines since its last frame.
	interruptions int
	harmless      bool
	// wasHarmless is of the traceback before, for one that is chained to it.
	wasHarmless bool
}

// follow takes in the lines of a traceback before its exception, and any other indented line. It returns false for the rest.
func (w *writer) follow(bare string) bool {
	isIndented := bare[0] == ' ' || bare[0] == '\t' || strings.HasPrefix(bare, "│") || strings.HasPrefix(bare, "╰")
	switch {
	case harmless.matches(bare):
		w.harmless = true
	case chains.matches(bare):
		*w = writer{chained: true, open: true, harmless: w.wasHarmless}
	case strings.Contains(bare, "Traceback (most recent call last)"):
		w.frames = nil
		w.open = true
		w.inFrames = true
	case isIndented && !indentedClue.matches(bare):
		if frame, isFrame := frameOf(bare); isFrame {
			w.harmless = w.harmless || len(w.frames) == 0 && tidying.matches(bare)
			w.frames = append(w.frames, frame)
			w.open = true
			w.interruptions = 0
		}
		w.inFrames = w.open
	default:
		return false
	}
	return true
}

// interrupt takes an ordinary line. Peers may print a few into a traceback, but a stack in a warning never gets an exception.
func (w *writer) interrupt() {
	const maxInterruptions = 8
	w.interruptions++
	if !w.open || w.interruptions > maxInterruptions {
		*w = writer{}
	}
}

func frameOf(line string) (sample.Frame, bool) {
	match := frameLine().FindStringSubmatch(line)
	if match == nil {
		return sample.Frame{}, false
	}
	number, _ := strconv.Atoi(match[2] + match[5]) // one of the two forms is empty
	return sample.Frame{File: match[1] + match[4], Line: number, Function: match[3] + match[6]}, true
}

// placing returns the lines that go before the exception. Of the frames only three matter: the outermost, which tells
// whether anything caught it, and those of its site.
func (w *writer) placing() []string {
	var lines []string
	if w.open && !w.chained {
		lines = append(lines, tracebackMark)
	}
	if len(w.frames) == 0 {
		return lines
	}
	frames := []sample.Frame{w.frames[0]}
	slices.Reverse(w.frames)
	if found, known := site.Of(w.frames); known {
		frames = append(frames, found.From.Or(found.Frame), found.Frame)
	}
	for _, f := range slices.Compact(frames) {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf(`File "%s", line %d, in %s`, f.File, f.Line, f.Function), ", in "))
	}
	return lines
}
