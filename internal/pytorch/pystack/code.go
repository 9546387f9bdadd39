package pystack

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	maxTextRunes      = 4096
	maxTextBytes      = 512 // that are kept
	maxLineTableBytes = 1 << 20
	// The cache of one process starts afresh when it holds this much.
	maxCodes, maxCachedBytes = 1024, 2 << 20
)

// code is what is kept of a code object from one read to the next.
type code struct {
	header         codeHeader
	file, function string
	format         lineFormat
	lineTable      []byte
}

// codeHeader tells a code object from a later one at its address. A module's is freed once it has been imported.
type codeHeader struct {
	file, name, lineTable uint64
	firstLine             int32
}

// codeAt returns nil if the read has failed.
func (r *Reader) codeAt(address uint64) *code {
	m, l := &r.memory, &r.layout
	if m.word(address+l.objectType) != r.runtime.CodeType {
		m.fail(ErrTorn)
	}
	header := codeHeader{
		file: m.word(address + l.codeFile), name: m.word(address + l.codeName),
		lineTable: m.word(address + l.codeLines), firstLine: m.int32(address + l.codeFirstLine),
	}
	known := r.codes[address]
	// A function's code lasts. That of a module or an exec is read anew each time, as it may be another by now.
	if m.err == nil && known != nil && known.header == header && known.function != "<module>" {
		return known
	}
	c := &code{header: header, file: r.text(header.file), function: r.text(header.name), format: l.lines}
	c.lineTable = m.bytes(header.lineTable+l.bytesData, m.word(header.lineTable+l.bytesLength), maxLineTableBytes)
	if m.err != nil {
		return nil
	}
	r.remember(address, c)
	return c
}

func (r *Reader) remember(address uint64, c *code) {
	if known := r.codes[address]; known != nil {
		r.cachedBytes -= len(known.lineTable)
	}
	if len(r.codes) >= maxCodes || r.cachedBytes > maxCachedBytes {
		clear(r.codes)
		r.cachedBytes = 0
	}
	r.codes[address] = c
	r.cachedBytes += len(c.lineTable)
}

// text reads a str of 1, 2 or 4 bytes a character, and masks and cleans it.
func (r *Reader) text(address uint64) string {
	const kindMask, compactFlag, asciiFlag = 0b111, 0b1000, 0b10000
	m, l := &r.memory, &r.layout
	flags := m.byte(address+l.textState) >> l.textKindShift
	runeBytes := uint64(flags & kindMask)
	length := m.word(address + l.textLength)
	if flags&compactFlag == 0 || bits.OnesCount64(runeBytes) != 1 || length > maxTextRunes {
		m.fail(ErrTorn)
		return ""
	}
	start := address + l.wideData
	if flags&asciiFlag != 0 {
		start = address + l.asciiData
	}
	var text strings.Builder
	for unit := range slices.Chunk(m.bytes(start, length*runeBytes, maxTextRunes*utf8.UTFMax), int(runeBytes)) {
		var padded [utf8.UTFMax]byte
		copy(padded[:], unit)
		text.WriteRune(rune(binary.LittleEndian.Uint32(padded[:])))
	}
	return sanitize.ClippedLine(text.String(), maxTextBytes)
}
