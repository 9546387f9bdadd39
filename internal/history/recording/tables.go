package recording

import (
	"bytes"
	"encoding/json"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// lineParser reads a line as json.Unmarshal does. Three tables of numbers are nearly all of a recording, and that
// would pass over each three times, so they are cut out of the line and read first.
type lineParser struct {
	// These are reused, so a line's tables hold good until the next.
	rest   []byte
	rows   []numbers
	values numbers
}

func (p *lineParser) parse(text []byte, l *line) error {
	p.rest = p.rest[:0]
	p.rows = p.rows[:0]
	p.values = p.values[:0]
	text, l.Figures = p.cutTable(text, `,"figures":`)
	text, l.Rows = p.cutTable(text, `,"rows":`)
	text, l.Usage = p.cutTable(text, `,"usage":`)
	p.rest = append(p.rest, text...)
	return json.Unmarshal(p.rest, l)
}

// cutTable keeps what comes before the table for later. It leaves in a table that is spelt otherwise than the
// Encoder spells it, or that may be an inner object's.
func (p *lineParser) cutTable(text []byte, key string) (after []byte, table []numbers) {
	before, value, found := bytes.Cut(text, []byte(key))
	if !found || bytes.LastIndexByte(before, '{') > 0 {
		return text, nil
	}
	first := len(p.rows)
	for opening := byte('['); len(value) > 0 && value[0] == opening; opening = ',' {
		size, ok := p.addRow(value[1:])
		if !ok {
			return text, nil
		}
		value = value[1+size:]
	}
	if len(p.rows) == first || !bytes.HasPrefix(value, []byte("],")) && !bytes.HasPrefix(value, []byte("]}")) {
		return text, nil
	}
	p.rest = append(p.rest, before...)
	return value[1:], p.rows[first:]
}

// addRow reads the row at the start of the text.
func (p *lineParser) addRow(text []byte) (size int, ok bool) {
	values := p.values
	first := len(values)
	for opening := byte('['); size < len(text) && text[size] == opening; opening = ',' {
		value, valueSize := leadingNumber(text[size+1:])
		if valueSize == 0 {
			return 0, false
		}
		values = append(values, value)
		size += 1 + valueSize
	}
	if size == 0 || size == len(text) || text[size] != ']' {
		return 0, false
	}
	p.values = values
	p.rows = append(p.rows, values[first:])
	return size + 1, true
}

// leadingNumber has a size of 0 unless the text starts with null, or a number that a row may hold.
func leadingNumber(text []byte) (number opt.Value[int64], size int) {
	var value int64
	for size < len(text) && text[size]-'0' <= 9 {
		value = value*10 + int64(text[size]-'0')
		if value > maxNumber {
			return number, 0
		}
		size++
	}
	switch {
	case size == 0 && bytes.HasPrefix(text, []byte("null")):
		return number, len("null")
	case size > 1 && text[0] == '0':
		return number, 0
	}
	return opt.Of(value), size
}
