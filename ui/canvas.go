package ui

import "strings"

// Each braille character is a grid of dots.
const (
	dotsAcross = 2
	dotsDown   = 4
)

// canvas is a grid of braille cells. A cell has one colour: that of whatever was drawn in it last.
type canvas struct {
	width, height int
	cells         []cell
}

type cell struct {
	dots  uint8
	glyph rune // drawn instead of dots
	style style
}

func newCanvas(width, height int) *canvas { return &canvas{width, height, make([]cell, width*height)} }

// dot counts y upward from the bottom. What lies outside is dropped.
func (c *canvas) dot(x, y int, s style) {
	if x < 0 || y < 0 || x >= c.width*dotsAcross || y >= c.height*dotsDown {
		return
	}
	bits := [dotsAcross][dotsDown]uint8{{0x40, 0x04, 0x02, 0x01}, {0x80, 0x20, 0x10, 0x08}}
	at := &c.cells[(c.height-1-y/dotsDown)*c.width+x/dotsAcross]
	at.dots, at.glyph, at.style = at.dots|bits[x%dotsAcross][y%dotsDown], 0, s
}

// write puts narrow characters into a row, counted from the top.
func (c *canvas) write(x, row int, s style, content string) {
	for _, r := range content {
		if x >= 0 && x < c.width && row >= 0 && row < c.height {
			c.cells[row*c.width+x] = cell{glyph: r, style: s}
		}
		x++
	}
}

func (c *canvas) row(row int, ascii bool) *line {
	l := new(line)
	var run strings.Builder
	current, count := plain, 0
	flush := func() {
		l.addSized(current, run.String(), count)
		run.Reset()
		count = 0
	}
	for _, at := range c.cells[row*c.width : (row+1)*c.width] {
		r := at.rune(ascii)
		if r != ' ' && at.style != current {
			flush()
			current = at.style
		}
		run.WriteRune(r)
		count++
	}
	flush()
	return l
}

func (c cell) rune(ascii bool) rune {
	const top, middle, bottom = 0x09, 0x36, 0xc0
	switch {
	case c.glyph != 0:
		return c.glyph
	case c.dots == 0:
		return ' '
	case !ascii:
		return 0x2800 + rune(c.dots)
	case c.dots&top != 0 && c.dots&bottom != 0:
		return '|'
	case c.style == accent || c.style == warning || c.style == critical:
		return '*'
	case c.dots&(top|middle) == 0:
		return '_'
	}
	return '-'
}
