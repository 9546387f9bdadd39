package trainlog

import "bytes"

const (
	// maxPartBytes is what is kept from the first trouble on, and again of the latest lines.
	maxPartBytes = 512 << 10
	// A run that takes this many steps after some trouble has lived through it.
	survivalSteps = 200
)

// ending keeps the text that may tell how a run ended: the first trouble that it did not live through, and its last lines.
type ending struct {
	head, tail []byte
	// troubleEnd is the offset after the last line of trouble, in the two together. It is 0 where there is none.
	troubleEnd int
	steps      int // since then
}

func (e *ending) add(line string, isTrouble bool) {
	if isTrouble && e.troubleEnd == 0 {
		const leadBytes = 16 << 10 // an error's first lines may hold no word of trouble
		e.dropFromTail(len(e.tail) - leadBytes)
	}
	e.tail = append(append(e.tail, line...), '\n')
	if isTrouble {
		e.troubleEnd = len(e.head) + len(e.tail)
		e.steps = 0
	}
	switch {
	case len(e.tail) < 2*maxPartBytes:
	case e.troubleEnd > 0 && len(e.head) == 0:
		end := lineEnd(e.tail, maxPartBytes)
		e.head = bytes.Clone(e.tail[:end])
		e.tail = append(e.tail[:0], e.tail[end:]...)
	default:
		e.dropFromTail(maxPartBytes)
	}
}

func (e *ending) dropFromTail(atLeastBytes int) {
	if atLeastBytes <= 0 {
		return
	}
	end := lineEnd(e.tail, atLeastBytes)
	e.tail = append(e.tail[:0], e.tail[end:]...)
	if e.troubleEnd > len(e.head) {
		e.troubleEnd = max(e.troubleEnd-end, len(e.head))
	}
}

// lineEnd returns the offset after the line that has the byte at this offset.
func lineEnd(lines []byte, offset int) int { return offset + bytes.IndexByte(lines[offset:], '\n') + 1 }

func (e *ending) noteStep() {
	e.steps++
	if e.steps == survivalSteps {
		*e = ending{tail: e.tail[:0]}
	}
}

func (e *ending) whole() string { return string(e.head) + string(e.tail) }

// upToTrouble leaves out the next run's first lines, which would pass for signs of life.
func (e *ending) upToTrouble() string { return e.whole()[:e.troubleEnd] }
