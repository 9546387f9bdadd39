package pystack

// lineFormat is how a code object maps its bytecode to lines. CPython describes each in Objects/lnotab_notes.txt
// and InternalDocs/code_objects.md.
type lineFormat int

const (
	byteDeltas lineFormat = iota // 3.8 and 3.9
	byteRanges                   // 3.10
	locations                    // from 3.11
)

// lineAt takes an offset in bytes. An instruction that has no line of its own gets that of the one before.
func (c *code) lineAt(offset int) int {
	line := int(c.header.firstLine)
	switch {
	case offset < 0:
	case c.format == byteDeltas:
		line += lineByDeltas(c.lineTable, offset)
	case c.format == byteRanges:
		line += lineByRanges(c.lineTable, offset)
	default:
		line += lineByLocations(c.lineTable, offset)
	}
	return max(line, 0)
}

// lineByDeltas reads pairs of the bytes to the next change of line, and that change.
func lineByDeltas(table []byte, offset int) (lines int) {
	start := 0
	for ; len(table) >= 2; table = table[2:] {
		start += int(table[0])
		if start > offset {
			break
		}
		lines += int(int8(table[1]))
	}
	return lines
}

// lineByRanges reads pairs of the length of a range, and its line against the last.
func lineByRanges(table []byte, offset int) (lines int) {
	const noLine = -128
	for end := 0; len(table) >= 2 && end <= offset; table = table[2:] {
		end += int(table[0])
		if change := int8(table[1]); change != noLine {
			lines += int(change)
		}
	}
	return lines
}

// lineByLocations reads entries whose first byte is 1, a form of four bits, and the instructions covered less
// one. No later byte of an entry has its top bit set, so the columns need not be understood to be skipped.
func lineByLocations(table []byte, offset int) (lines int) {
	const (
		startsEntry               = 0x80
		firstOneLine, lastOneLine = 10, 12 // the change of line is in the form itself
		withoutColumns, longForm  = 13, 14 // it follows, as a varint
	)
	end := 0
	for i := 0; i < len(table) && end <= offset; i++ {
		if table[i]&startsEntry == 0 {
			continue
		}
		end += 2 * (int(table[i]&0b111) + 1)
		form := int(table[i] >> 3 & 0b1111)
		switch {
		case form >= firstOneLine && form <= lastOneLine:
			lines += form - firstOneLine
		case form == withoutColumns || form == longForm:
			lines += signedVarint(table[i+1:])
		}
	}
	return lines
}

// signedVarint reads groups of six bits, the lowest first. The lowest bit of all is the sign.
func signedVarint(data []byte) int {
	const groupBits, continues, maxGroups = 6, 0x40, 5
	value := 0
	for i, group := range data[:min(len(data), maxGroups)] {
		value |= int(group&(continues-1)) << (groupBits * i)
		if group&continues == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
