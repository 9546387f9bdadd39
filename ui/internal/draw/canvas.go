package draw

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Each braille character is a grid of dots.
const (
	dotsAcross = 2
	dotsDown   = 4
)

const blankBraille = 0x2800

// dotBits has the bit of each dot of a braille character, from the left and from the bottom.
var dotBits = [dotsAcross][dotsDown]uint8{{0x40, 0x04, 0x02, 0x01}, {0x80, 0x20, 0x10, 0x08}}

// canvas is a grid of braille cells. A cell has one colour: that of whatever was drawn in it last.
type canvas struct {
	width, height int
	cells         []cell
}

type cell struct {
	glyph rune // drawn instead of dots
	dots  uint8
	pen
	isWash bool
}

// pen is how a line is drawn. A marked one stands out in ASCII too.
type pen struct {
	style    Style
	isMarked bool
}

func newCanvas(width, height int) *canvas { return &canvas{width, height, make([]cell, width*height)} }

// dot counts y upward from the bottom. What lies outside is dropped.
func (c *canvas) dot(x, y int, with pen) {
	if at := c.cellAt(x, y); at != nil {
		*at = cell{dots: at.dots | dotBits[x%dotsAcross][y%dotsDown], pen: with}
	}
}

func (c *canvas) cellAt(x, y int) *cell {
	if x < 0 || y < 0 || x >= c.width*dotsAcross || y >= c.height*dotsDown {
		return nil
	}
	row := c.height - 1 - y/dotsDown
	return &c.cells[row*c.width+x/dotsAcross]
}

// wash puts staggered dots below a height, in the cells that hold nothing else.
func (c *canvas) wash(x, below, spacing int, style Style) {
	for y := x % 2 * spacing / 2; y < below; y += spacing {
		at := c.cellAt(x, y)
		if at != nil && (at.isWash || *at == cell{}) {
			*at = cell{dots: at.dots | dotBits[x%dotsAcross][y%dotsDown], pen: pen{style: style}, isWash: true}
		}
	}
}

// isClear reports whether a label may cover part of a row: it has only washes, rules and dotted lines.
func (c *canvas) isClear(from, to, row int) bool {
	if from < 0 || to > c.width || row < 0 || row >= c.height {
		return false
	}
	return !slices.ContainsFunc(c.cells[row*c.width+from:row*c.width+to], func(at cell) bool {
		isBackdrop := at.isWash || at.style == Plain || at.style == Faint || at.style == Muted && at.glyph == 0
		return !isBackdrop
	})
}

// write puts narrow characters into a row, counted from the top.
func (c *canvas) write(x, row int, style Style, content string) {
	for _, r := range content {
		if x >= 0 && x < c.width && row >= 0 && row < c.height {
			c.cells[row*c.width+x] = cell{glyph: r, pen: pen{style: style}}
		}
		x++
	}
}

// appendRow adds a row to a line, as runs of one style.
func (c *canvas) appendRow(l *Line, row int, ascii bool) {
	var text strings.Builder // of the whole row, so that its runs share one allocation
	text.Grow(c.width * utf8.RuneLen(blankBraille))
	runStart := 0
	runStyle := Plain
	runWidth := 0
	for _, at := range c.cells[row*c.width : (row+1)*c.width] {
		r := at.rune(ascii)
		if r != ' ' && at.style != runStyle {
			l.AddSized(runStyle, text.String()[runStart:], runWidth)
			runStart = text.Len()
			runStyle = at.style
			runWidth = 0
		}
		text.WriteRune(r)
		runWidth++
	}
	l.AddSized(runStyle, text.String()[runStart:], runWidth)
}

func (c cell) rune(ascii bool) rune {
	const topDots, middleDots, bottomDots = 0x09, 0x36, 0xc0
	switch {
	case c.glyph != 0:
		return c.glyph
	case c.dots == 0:
		return ' '
	case !ascii:
		return blankBraille + rune(c.dots)
	case c.dots&topDots != 0 && c.dots&bottomDots != 0:
		return '|'
	case c.isMarked:
		return '*'
	case c.style == Muted:
		return '.'
	case c.dots&(topDots|middleDots) == 0:
		return '_'
	}
	return '-'
}
