package page

import (
	"cmp"
	"math"
	"slices"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	// maxLines is how many colours page.css has. More subjects make one band.
	maxLines = 8
	// maxFlaggedLines is how many of those that warnings name are drawn over a band.
	maxFlaggedLines = 3
)

// plot is one figure over time. Its paths stretch with the page, while its text is placed by percent and keeps its size.
type plot struct {
	Title, Unit, Noun string
	Time              *timeline
	Ticks             []label
	Limits            []label
	// FarLimit is a limit so far above the values that drawing it would flatten them.
	FarLimit string
	// Crowd is the band of the subjects that have no line, where they are too many for one each.
	Crowd    *trace
	Lines    []trace
	Previous *trace
	isLevel  bool
}

// label is text at a percentage of a plot's width or height.
type label struct {
	At   float64
	Text string
	// Minor marks one that a narrow plot does without.
	Minor bool
}

// trace is a line, with the shade of the range that each of its columns stands for.
type trace struct {
	Name, Range string
	Colour      int
	Path, Shade string
	// Tag is written on the line at TagX and TagY, so that colour is not the only cue.
	Tag        string
	TagX, TagY float64
}

// reading is the values of one subject.
type reading struct {
	subject
	colour  int
	columns []series.Range
	whole   series.Range
}

// plotOf is nil for a figure with no values.
func plotOf(t *timeline, f *figure.Figure, subjects []subject, previous []series.Range) *plot {
	readings := read(t, f, subjects)
	if len(readings) == 0 {
		return nil
	}
	seen := unionOf(list.Map(readings, func(r reading) series.Range { return r.whole }))
	limits := limitsOf(t, f, subjects)
	y := fitScale(f, seen.Union(unionOf(previous)), limits)
	p := &plot{
		Title: f.Title, Unit: y.symbol, Noun: nouns[f.Scope()], Time: t, Ticks: y.ticks(),
		isLevel: !slices.ContainsFunc(readings, func(r reading) bool { return r.whole.Low != r.whole.High || r.whole != seen }),
	}
	if f.ID == figure.RankUtilization {
		p.Unit += ", mean over a minute"
	}
	p.addLimits(y, limitNames[f.ID], limits)
	if before := unionOf(previous); before.Known {
		p.Previous = &trace{Name: "previous run, fullest rank", Range: y.spellRange(before), Path: y.line(previous)}
	}
	switch {
	case !slices.ContainsFunc(readings, func(r reading) bool { return !slices.Equal(r.columns, readings[0].columns) }):
		readings[0].name = nameOfAll(list.Map(readings, func(r reading) subject { return r.subject }), p.Noun)
		readings = readings[:1]
		readings[0].tag = ""
		readings[0].colour = 0
	case len(subjects) > maxLines:
		var others []reading
		readings, others = standouts(readings)
		if len(others) > 0 {
			band := bandOf(others)
			p.Crowd = &trace{Name: humanize.Count(len(others), "other "+p.Noun), Range: y.spellRange(unionOf(band)), Shade: y.band(band)}
		}
	}
	for i, r := range readings {
		line := trace{Name: r.name, Range: y.spellRange(r.whole), Colour: r.colour, Path: y.line(r.columns), Shade: y.shade(r.columns), Tag: r.tag}
		column := tagColumn(y, readings, i)
		line.TagX = percent(float64(column)+0.5, float64(len(r.columns)))
		line.TagY = y.percentOf(y.drawn(r.columns[column]))
		p.Lines = append(p.Lines, line)
	}
	return p
}

// read leaves out the subjects that have no values.
func read(t *timeline, f *figure.Figure, subjects []subject) []reading {
	var readings []reading
	for i, s := range subjects {
		columns := t.columnsOf(s.history.Of(f.ID))
		if whole := unionOf(columns); whole.Known {
			readings = append(readings, reading{s, i, columns, whole})
		}
	}
	return readings
}

func unionOf(ranges []series.Range) series.Range {
	var whole series.Range
	for _, r := range ranges {
		whole = whole.Union(r)
	}
	return whole
}

// limitsOf spans the subjects' limits, since cards may differ and a cgroup may be resized.
func limitsOf(t *timeline, f *figure.Figure, subjects []subject) series.Range {
	var limits series.Range
	for _, s := range subjects {
		if limit := s.limits[f.ID].Or(0); limit > 0 {
			limits = limits.Union(series.Range{Low: limit, High: limit, Known: true})
		}
		if id, hasHistory := limitFigures[f.ID]; hasHistory {
			limits = limits.Union(s.history.Of(id).Between(t.from, t.to))
		}
	}
	return limits
}

func (p *plot) addLimits(y scale, name string, limits series.Range) {
	if !limits.Known {
		return
	}
	words := name + " " + y.spellRange(limits) + " " + y.symbol
	if !y.holds(limits.High) {
		p.FarLimit = words
		return
	}
	p.Limits = []label{{At: y.percentOf(limits.High), Text: words}}
	if limits.Low != limits.High {
		p.Limits = append(p.Limits, label{At: y.percentOf(limits.Low)})
	}
}

func bandOf(readings []reading) []series.Range {
	band := make([]series.Range, len(readings[0].columns))
	for _, r := range readings {
		for i, column := range r.columns {
			band[i] = band[i].Union(column)
		}
	}
	return band
}

// standouts picks the few to draw over a band: some that warnings name, the highest and the lowest.
// The first keep their colours from plot to plot.
func standouts(readings []reading) (chosen, others []reading) {
	highest := slices.MaxFunc(readings, func(a, b reading) int { return cmp.Compare(a.whole.High, b.whole.High) })
	lowest := slices.MinFunc(readings, func(a, b reading) int { return cmp.Compare(meanOf(a.columns), meanOf(b.columns)) })
	flagged := 0
	for _, r := range readings {
		switch {
		case r.flagged && flagged < maxFlaggedLines:
			r.colour = flagged
			flagged++
		case r.tag == highest.tag:
			r.colour = maxFlaggedLines
		case r.tag == lowest.tag:
			r.colour = maxFlaggedLines + 1
		default:
			others = append(others, r)
			continue
		}
		chosen = append(chosen, r)
	}
	return chosen, others
}

func meanOf(columns []series.Range) float64 {
	sum, count := 0.0, 0.0
	for _, column := range columns {
		if column.Known {
			sum += float64(column.High)
			count++
		}
	}
	return sum / count
}

// tagColumn is where a line runs apart from the others, if it does for long enough. Otherwise the tags are spread
// along the plot, so that those of lines which run together can all be read.
func tagColumn(y scale, readings []reading, line int) int {
	const minPercentApart, minShareApart = 8, 0.03
	var known, apart []int
	for i, column := range readings[line].columns {
		if !column.Known {
			continue
		}
		known = append(known, i)
		near := 0
		for _, r := range readings {
			if r.columns[i].Known && math.Abs(y.percentOf(y.drawn(r.columns[i]))-y.percentOf(y.drawn(column))) < minPercentApart {
				near++
			}
		}
		if near == 1 { // itself
			apart = append(apart, i)
		}
	}
	places := known
	if float64(len(apart)) > minShareApart*float64(len(known)) {
		places = apart
	}
	return places[len(places)*(line+2)/(len(readings)+2)]
}
