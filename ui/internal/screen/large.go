package screen

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	// A job on several hosts with more ranks than this is folded.
	maxUnfoldedRanks = 16
	maxOutlierRows   = 12
)

func isLarge(j *state.Job) bool {
	return len(j.Ranks) > maxUnfoldedRanks && j.Ranks[0].Host != j.Ranks[len(j.Ranks)-1].Host
}

// hostBlock is one host's ranks of a large job.
type hostBlock struct {
	name    string
	ranks   []*state.Rank
	concern int  // the highest of its ranks'
	unknown bool // a rank's memory is
}

// concern orders ranks by the worst that is said of them. It is 0 if nothing is.
func (sc *Scene) concern(j *state.Job, r *state.Rank) int {
	worst, said := worstNote(sc.notes.Of(j, r))
	if !said {
		return 0
	}
	return 1 + int(worst)
}

// listLargeJob gives a row to each outlier, then every rank as one cell of a heat map, the troubled hosts first.
func (sc *Scene) listLargeJob(j *state.Job) {
	type outlier struct {
		rank    *state.Rank
		concern int
	}
	var outliers []outlier
	var blocks []*hostBlock
	for i := range j.Ranks {
		r := &j.Ranks[i]
		if len(blocks) == 0 || blocks[len(blocks)-1].name != r.Host {
			blocks = append(blocks, &hostBlock{name: r.Host})
		}
		b := blocks[len(blocks)-1]
		b.ranks = append(b.ranks, r)
		if !r.Gone && !r.Bytes.Known() {
			b.unknown = true
		}
		concern := sc.concern(j, r)
		b.concern = max(b.concern, concern)
		if concern > 0 {
			outliers = append(outliers, outlier{r, concern})
		}
	}
	slices.SortStableFunc(outliers, func(a, b outlier) int { return cmp.Compare(b.concern, a.concern) })
	for _, o := range outliers[:min(len(outliers), maxOutlierRows)] {
		sc.listRank(j, o.rank)
	}
	slices.SortStableFunc(blocks, func(a, b *hostBlock) int { return cmp.Compare(b.concern, a.concern) })
	summary := foldRowOf(j, func(t *table) *draw.Line { return t.largeJobSummary(j, blocks) })
	summary.format = ofRanks
	sc.addRow(summary)
	sc.listHeatMap(j, blocks)
}

func (t *table) largeJobSummary(j *state.Job, blocks []*hostBlock) *draw.Line {
	quiet := 0
	for _, b := range blocks {
		if b.concern == 0 && !b.unknown {
			quiet++
		}
	}
	l := blankGutter().Add(draw.Muted, fmt.Sprintf("no findings on %d of %s", quiet, humanize.Count(len(blocks), "host")))
	for _, more := range []string{"median " + humanize.Size(t.memoryOf(j).medianBytes), keyEnter.label + " lists all ranks"} {
		more = " " + t.Dot + " " + more
		if l.Width()+humanize.Width(more) <= t.width {
			l.Add(draw.Muted, more)
		}
	}
	return l
}

func (sc *Scene) listHeatMap(j *state.Job, blocks []*hostBlock) {
	const (
		maxNamedHosts = 24
		maxNameWidth  = 12
	)
	nameWidth := 0
	cells := 0
	for _, b := range blocks {
		cells = max(cells, len(b.ranks))
		if len(blocks) <= maxNamedHosts {
			nameWidth = min(max(nameWidth, humanize.Width(b.name)+1), maxNameWidth)
		}
	}
	gap := 1
	if nameWidth > 0 {
		gap = 2
	}
	blockWidth := nameWidth + cells + gap
	for group := range slices.Chunk(blocks, max((sc.width-gutterWidth)/blockWidth, 1)) {
		sc.addRow(row{line: func(t *table) *draw.Line {
			l := blankGutter()
			for _, b := range group {
				start := l.Width()
				l.Join(draw.Text(draw.Muted, b.name).Cut(max(nameWidth-1, 0), t.Ellipsis)).PadTo(start + nameWidth)
				t.addHeatCells(l, j, b.ranks)
				l.PadTo(min(start+blockWidth, t.width))
			}
			return l
		}})
	}
}

func (t *table) addHeatCells(l *draw.Line, j *state.Job, ranks []*state.Rank) {
	scale := t.memoryOf(j).scale
	l.Grow(len(ranks))
	for _, r := range ranks {
		if bytes, known := r.Bytes.Get(); known {
			l.AddSized(memoryStyle(t.notes.Of(j, r), draw.Own), t.Level(bytes, scale), 1)
		} else {
			l.Add(draw.Muted, "?")
		}
	}
}
