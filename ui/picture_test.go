package ui

import (
	"flag"
	"fmt"
	"html"
	"image/color"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// TestPicture keeps the README's picture true: it is the demo's own frame, drawn as SVG by `make picture`.
func TestPicture(t *testing.T) {
	const path = "../docs/demo.svg"
	m := viewOf(Options{First: played(t, "overview")}, 120, 42)
	m.Update(tea.BackgroundColorMsg{Color: color.Black})
	picture := svgOf(m.frame(), m.width, m.height)
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(path, []byte(picture), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != picture {
		t.Errorf("%s is out of date (%v): run make picture", path, err)
	}
}

const cellWidth, cellHeight = 9, 18

// pen is the style that an SGR sequence of the theme sets.
type pen struct{ colour, background, weight string }

func penOf(parameters string) pen {
	p := pen{colour: "#d7dae0", weight: "normal"}
	for codes := strings.Split(parameters, ";"); len(codes) > 0; codes = codes[1:] {
		switch codes[0] {
		case "1":
			p.weight = "bold"
		case "38", "48":
			index, _ := strconv.Atoi(codes[2])
			r, g, b, _ := ansi.IndexedColor(index).RGBA()
			target := map[string]*string{"38": &p.colour, "48": &p.background}[codes[0]]
			*target = fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
			codes = codes[2:]
		}
	}
	return p
}

func svgOf(frame string, columns, rows int) string {
	const margin = 14
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="%d %[1]d %d %d" font-size="15" `+
		`font-family="DejaVu Sans Mono,Menlo,Consolas,monospace">`+"\n"+
		`<rect x="%[1]d" y="%[1]d" width="100%%" height="100%%" rx="8" fill="#16181d"/>`+"\n",
		-margin, columns*cellWidth+2*margin, rows*cellHeight+2*margin)
	run := regexp.MustCompile(`(?:\x1b\[([0-9;]*)m)?([^\x1b]*)`)
	for row, content := range strings.Split(frame, "\n") {
		column := 0
		for _, match := range run.FindAllStringSubmatch(content, -1) {
			glyphs := []rune(match[2])
			drawRun(&out, penOf(match[1]), glyphs, column*cellWidth, row*cellHeight)
			column += len(glyphs)
		}
		out.WriteByte('\n')
	}
	return out.String() + "</svg>\n"
}

// drawRun draws braille, bars and rules as shapes, since few fonts give them the width of a cell.
func drawRun(out *strings.Builder, p pen, glyphs []rune, left, top int) {
	var shapes strings.Builder
	rectangle := func(x, y, width, height float64) {
		fmt.Fprintf(&shapes, "M%g %gh%gv%gh%gz", x, y, width, height, -width)
	}
	for i, r := range glyphs {
		x, y := float64(left+i*cellWidth), float64(top)
		switch {
		case r > 0x2800 && r <= 0x28ff:
			for bit, dot := range [][2]float64{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}, {0, 3}, {1, 3}} {
				if (r-0x2800)>>bit&1 == 1 {
					rectangle(x+1+4.5*dot[0], y+1+4.5*dot[1], 2.5, 2.5)
				}
			}
		case r >= '▁' && r <= '█':
			height := float64(r-'▁'+1) * cellHeight / 8
			rectangle(x, y+cellHeight-height, cellWidth, height)
		case r == '─':
			rectangle(x, y+9, cellWidth, 1)
		case r == '■':
			rectangle(x+1, y+5, 7, 8)
		default:
			continue
		}
		glyphs[i] = ' '
	}
	if p.background != "" {
		fmt.Fprintf(out, `<path d="M%d %dh%dv%dH%[1]dz" fill="%[5]s" shape-rendering="crispEdges"/>`,
			left, top, len(glyphs)*cellWidth, cellHeight, p.background)
	}
	if shapes.Len() > 0 {
		fmt.Fprintf(out, `<path d="%s" fill="%s"/>`, shapes.String(), p.colour)
	}
	column := 0
	for word := range strings.SplitSeq(string(glyphs), " ") {
		size := len([]rune(word))
		if size > 0 {
			fmt.Fprintf(out, `<text x="%d" y="%d" textLength="%d" fill="%s" font-weight="%s">%s</text>`,
				left+column*cellWidth, top+14, size*cellWidth, p.colour, p.weight, html.EscapeString(word))
		}
		column += size + 1
	}
}
