// Package pystack reads the stack of a CPython's main thread from that process's memory. It takes files, lines
// and function names, never a variable, and it needs no help from the process, which runs on meanwhile.
//
// The way there is a chain of pointers:
//
//	_PyRuntime ▶ the first interpreter ▶ its first thread ▶ its current frame ▶ the caller's frame ▶ …
//	                                                          └▶ code object ▶ file, name, table of lines
//
// The memory is untrusted, and may change in the midst of a read. So every length and every walk has a bound,
// and a read that makes no sense is an error, to be tried again later.
package pystack

import (
	"errors"
	"io"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Bounds on what is read. Each is far above what a real program has.
const (
	maxInterpreters = 64
	maxThreads      = 1024
	// maxFrames of a deeper stack are read, the innermost.
	maxFrames = 256
)

// ErrTorn says that the memory made no sense, as when the stack changed during the read.
var ErrTorn = errors.New("the stack changed while it was read")

// Runtime says where an interpreter lies in a process.
type Runtime struct {
	// Address is that of _PyRuntime, and CodeType that of PyCode_Type.
	Address, CodeType uint64
	Version           Version
}

// Reader reads one process. It is not safe for concurrent use.
type Reader struct {
	memory      memory
	runtime     Runtime
	layout      layout
	codes       map[uint64]*code // by address
	cachedBytes int              // of their line tables
}

// New returns an UnknownVersionError for a Python whose layout it does not know.
func New(process io.ReaderAt, runtime Runtime) (*Reader, error) {
	r := &Reader{memory: memory{process: process}, runtime: runtime, codes: map[uint64]*code{}}
	var err error
	r.layout, err = layoutOf(&r.memory, runtime)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Read appends the main thread's frames, the innermost first. There are none while it runs no Python.
func (r *Reader) Read(frames []sample.Frame) ([]sample.Frame, error) {
	m, l := &r.memory, &r.layout
	m.begin()
	defer m.end()
	frame := r.currentFrame()
	for walked := 0; frame != 0 && m.err == nil && walked < maxFrames; walked++ {
		if r.runsPython(frame) {
			frames = append(frames, r.describe(frame))
		}
		frame = m.word(frame + l.framePrevious)
	}
	if m.err != nil {
		return nil, m.err
	}
	return frames, nil
}

func (r *Reader) currentFrame() uint64 {
	m, l := &r.memory, &r.layout
	// New interpreters and threads go to the front of their lists, so the main ones are last.
	interpreter := r.lastOf(m.word(r.runtime.Address+l.interpreters), l.interpreterNext, maxInterpreters)
	if interpreter == 0 {
		return 0
	}
	thread := r.lastOf(m.word(interpreter+l.threads), l.threadNext, maxThreads)
	if thread == 0 {
		return 0
	}
	frame := m.word(thread + l.threadFrame)
	if offset, indirect := l.cFrameFrame.Get(); indirect && frame != 0 {
		return m.word(frame + offset)
	}
	return frame
}

func (r *Reader) lastOf(first, nextOffset uint64, maxItems int) uint64 {
	item := first
	for range maxItems {
		if item == 0 {
			return 0
		}
		next := r.memory.word(item + nextOffset)
		if next == 0 {
			return item
		}
		item = next
	}
	r.memory.fail(ErrTorn)
	return 0
}

// runsPython is false for the frames that stand for a call from C.
func (r *Reader) runsPython(frame uint64) bool {
	const firstOwnerInC = 3
	offset, hasOwner := r.layout.frameOwner.Get()
	return !hasOwner || r.memory.byte(frame+offset) < firstOwnerInC
}

func (r *Reader) describe(frame uint64) sample.Frame {
	const tagBits = 3 // 3.14 keeps flags in a reference's low bits
	address := r.memory.word(frame+r.layout.frameCode) &^ tagBits
	c := r.codeAt(address)
	if c == nil {
		return sample.Frame{}
	}
	return sample.Frame{File: c.file, Function: c.function, Line: c.lineAt(r.offsetInCode(frame, address))}
}

// offsetInCode is how many bytes into its bytecode a frame has come. It is negative before the first.
func (r *Reader) offsetInCode(frame, code uint64) int {
	const instructionBytes, pointerBytes = 2, 8
	m, l := &r.memory, &r.layout
	switch l.lines {
	case byteDeltas:
		return int(m.int32(frame + l.frameInstruction))
	case byteRanges:
		return int(m.int32(frame+l.frameInstruction)) * instructionBytes
	case locations:
	}
	bytecode := code + l.codeBytecode
	if l.hasThreadBytecode {
		copies := m.word(code+l.codeCopies) + pointerBytes // past their count
		bytecode = m.word(copies + pointerBytes*uint64(m.int32(frame+l.frameCopy)))
	}
	return int(m.word(frame+l.frameInstruction) - bytecode)
}
