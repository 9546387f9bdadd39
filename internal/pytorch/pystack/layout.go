package pystack

import (
	"encoding/binary"
	"fmt"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// Version is a release series of CPython.
type Version struct{ Major, Minor int }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// UnknownVersionError says that a Python is too old or too new to be read. Its layout is never guessed at.
type UnknownVersionError struct{ Version Version }

func (e UnknownVersionError) Error() string {
	return fmt.Sprintf("it runs Python %v, and only 3.8 to 3.14 can be read", e.Version)
}

// layout holds the offsets of the fields that lead to a stack, in bytes. They are the same on amd64 and arm64.
type layout struct {
	interpreters             uint64 // in _PyRuntime
	interpreterNext, threads uint64
	threadNext, threadFrame  uint64
	// cFrameFrame is known where a thread points to its frame by way of a _PyCFrame.
	cFrameFrame opt.Value[uint64]

	framePrevious, frameCode, frameInstruction uint64
	frameOwner                                 opt.Value[uint64]

	codeFile, codeName, codeFirstLine, codeLines, codeBytecode uint64
	lines                                                      lineFormat
	// Without the GIL, each thread runs a copy of the bytecode.
	hasThreadBytecode     bool
	frameCopy, codeCopies uint64

	objectType             uint64
	bytesLength, bytesData uint64
	// textState is the byte of a string's flags, and textKindShift where they start in it.
	textLength, textState, textKindShift uint64
	asciiData, wideData                  uint64
}

func layoutOf(m *memory, runtime Runtime) (layout, error) {
	if runtime.Version.Major == 3 {
		switch runtime.Version.Minor {
		case 8, 9, 10:
			return withFrameObjects(runtime.Version.Minor), nil
		case 11, 12:
			return withCFrames(runtime.Version.Minor), nil
		case 13, 14:
			return published(m, runtime)
		}
	}
	return layout{}, UnknownVersionError{runtime.Version}
}

// Up to 3.12 the offsets are those that offsetof gives with CPython's headers. No patch release has moved them.
var beforePublished = layout{
	threadNext: 8, objectType: 8, bytesLength: 16, bytesData: 32,
	textLength: 16, textState: 32, textKindShift: 2, asciiData: 48, wideData: 72,
}

func withFrameObjects(minor int) layout {
	l := beforePublished
	l.interpreters = 32
	l.threads = 8
	l.threadFrame = 24
	l.framePrevious = 24
	l.frameCode = 32
	l.frameInstruction = 104
	l.codeFirstLine = 40
	l.codeFile = 104
	l.codeName = 112
	l.codeLines = 120
	l.lines = byteDeltas
	if minor == 10 {
		l.frameInstruction = 96
		l.lines = byteRanges
	}
	return l
}

func withCFrames(minor int) layout {
	l := beforePublished
	l.interpreters = 40
	l.threadFrame = 56
	l.frameInstruction = 56
	l.codeFile = 112
	l.codeName = 120
	l.codeLines = 136
	l.lines = locations
	if minor == 11 {
		l.threads = 16
		l.cFrameFrame = opt.Of[uint64](8)
		l.frameCode = 32
		l.framePrevious = 48
		l.codeFirstLine = 72
		l.codeBytecode = 184
		return l
	}
	l.threads = 72
	l.cFrameFrame = opt.Of[uint64](0)
	l.frameCode = 0
	l.framePrevious = 8
	l.frameOwner = opt.Of[uint64](70)
	l.codeFirstLine = 68
	l.codeBytecode = 192
	l.asciiData = 40
	l.wideData = 56
	return l
}

// debugOffsets says where each group of offsets starts in _Py_DebugOffsets, with which _PyRuntime begins from
// 3.13. That struct has the offsets of the build at hand, but its own layout changes with each version.
type debugOffsets struct {
	thread, frame, code, object, bytes, text uint64
}

var debugOffsetsByMinor = map[int]debugOffsets{
	13: {thread: 168, frame: 232, code: 280, object: 360, bytes: 520, text: 544},
	14: {thread: 192, frame: 256, code: 320, object: 408, bytes: 600, text: 624},
}

func published(m *memory, runtime Runtime) (layout, error) {
	const (
		cookie        = "xdebugpy"
		utf8CacheSize = 16 // which lies between the headers of an ASCII string and of any other
	)
	m.begin()
	defer m.end()
	word := func(offset uint64) uint64 { return m.word(runtime.Address + offset) }
	isPublished := word(0) == binary.LittleEndian.Uint64([]byte(cookie))
	isFreeThreaded := word(16) != 0
	at := debugOffsetsByMinor[runtime.Version.Minor]
	l := layout{
		interpreters: word(40), interpreterNext: word(64), threads: word(72),
		threadNext: word(at.thread), threadFrame: word(at.thread + 16),
		framePrevious: word(at.frame), frameCode: word(at.frame + 8), frameInstruction: word(at.frame + 16),
		frameOwner: opt.Of(word(at.frame + 32)),
		codeFile:   word(at.code), codeName: word(at.code + 8), codeLines: word(at.code + 24),
		codeFirstLine: word(at.code + 32), codeBytecode: word(at.code + 64), lines: locations,
		objectType: word(at.object), bytesLength: word(at.bytes), bytesData: word(at.bytes + 8),
		textState: word(at.text), textKindShift: 2, textLength: word(at.text + 8), asciiData: word(at.text + 16),
	}
	l.wideData = l.asciiData + utf8CacheSize
	if isFreeThreaded && runtime.Version.Minor >= 14 {
		l.hasThreadBytecode = true
		l.frameCopy = word(at.frame + 48)
		l.codeCopies = word(at.code + 72)
		l.textState++ // the flag before the others has a byte to itself
		l.textKindShift = 0
	}
	if m.err == nil && !isPublished {
		return layout{}, UnknownVersionError{runtime.Version}
	}
	return l, m.err
}
