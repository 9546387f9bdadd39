package draw

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const maxNameWidth = len("ranks 0, 2-3")

// group is the curves that end too near each other to be told apart, the highest first.
type group []*curve

func (p *plot) groups() []group {
	ending := list.Filter(p.curves, func(c *curve) bool { return c.last.Known() })
	slices.SortFunc(ending, func(a, b *curve) int {
		if a.last == b.last {
			return a.Number - b.Number
		}
		return cmp.Compare(b.last.Or(0), a.last.Or(0))
	})
	var groups []group
	for i, c := range ending {
		if i == 0 || p.areApart(ending[i-1], c) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c)
	}
	return groups
}

// areApart needs less of a gap where a finding sets one of the two apart.
func (p *plot) areApart(upper, lower *curve) bool {
	const minDots = 3
	dots := p.y(upper.last.Or(0)) - p.y(lower.last.Or(0))
	return dots >= minDots || dots > 0 && upper.FlagIsOfFigure && upper.Flag != lower.Flag
}

// names has, for each row, the name of the group that ends there. One whose row is taken moves down.
func (p *plot) names(groups []group) []*Line {
	names := make([]*Line, p.canvas.height)
	nextRow := 0
	for i, g := range groups {
		row := p.rowOf(g[len(g)/2].last.Or(0))
		row = max(min(row, len(names)-(len(groups)-i)), nextRow)
		if row >= len(names) {
			break
		}
		style := Muted
		if !slices.ContainsFunc(g, func(c *curve) bool { return c.style != g[0].style || c.layer == ordinaryLayer }) {
			style = g[0].style
		}
		names[row] = Text(style, p.nameOf(g, len(groups))).Cut(maxNameWidth, "")
		nextRow = row + 1
	}
	return names
}

func (p *plot) nameOf(g group, groupCount int) string {
	if g[0].Number == Unnumbered {
		return ""
	}
	if len(g) > 1 && len(g) == len(p.curves) {
		return "all " + p.Noun + "s"
	}
	numbers := make([]int, len(g))
	for i, c := range g {
		numbers[i] = c.Number
	}
	listed := humanize.Numbered(p.Noun, numbers)
	switch {
	case len(listed) <= maxNameWidth:
		return listed
	case groupCount == 2 && len(g) == len(p.curves)-1:
		return "other " + p.Noun + "s"
	}
	return humanize.Count(len(g), p.Noun)
}

// heading has the latest values: the selected line's, and if it fits, the range of the others.
func (p *plot) heading() *Line {
	selected := new(Line)
	var others series.Range
	for _, c := range p.curves {
		value, known := c.last.Get()
		if c.Selected && known {
			if c.Number != Unnumbered {
				selected.Add(Muted, p.Noun+" "+strconv.Itoa(c.Number)+": ")
			}
			selected.Add(c.style, p.Scale.spell(value))
		} else {
			others = others.Union(series.Range{Low: value, High: value, Known: known})
		}
	}
	both := selected.Clone()
	if others.Known {
		if selected.Width() > 0 {
			both.Add(Muted, "  others: ")
		}
		both.Add(Muted, p.Scale.spellRange(others))
	}
	if p.Title.Width()+MinRuleWidth+both.Width() > p.Width {
		both = selected
	}
	return p.theme.Ruled(p.Title.Clone(), both, p.Width)
}
