package ui

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/series"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	// A job on several hosts with more ranks than this is folded.
	mostUnfoldedRanks = 16
	mostOutlierRows   = 12
)

func isLarge(j *state.Job) bool {
	return len(j.Ranks) > mostUnfoldedRanks && j.Ranks[0].Host != j.Ranks[len(j.Ranks)-1].Host
}

// hostBlock is one host's ranks of a large job.
type hostBlock struct {
	name    string
	ranks   []*state.Rank
	worst   int // above 0 if something is said of a rank, by severity
	unknown bool
}

// listLargeJob gives a row to each outlier, then every rank as one cell of a heat map, the troubled hosts first.
func (sc *scene) listLargeJob(j *state.Job) {
	var blocks []*hostBlock
	var outliers []*state.Rank
	rating := map[*state.Rank]int{}
	for i := range j.Ranks {
		r := &j.Ranks[i]
		if len(blocks) == 0 || blocks[len(blocks)-1].name != r.Host {
			blocks = append(blocks, &hostBlock{name: r.Host})
		}
		b := blocks[len(blocks)-1]
		b.ranks, b.unknown = append(b.ranks, r), b.unknown || !r.Gone && !r.Bytes.Known()
		if worst, said := severity(sc.notes.Of(j, r)); said {
			rating[r] = 1 + int(worst)
			b.worst, outliers = max(b.worst, rating[r]), append(outliers, r)
		}
	}
	slices.SortStableFunc(outliers, func(a, b *state.Rank) int { return cmp.Compare(rating[b], rating[a]) })
	for _, r := range outliers[:min(len(outliers), mostOutlierRows)] {
		sc.addRank(j, r)
	}
	slices.SortStableFunc(blocks, func(a, b *hostBlock) int { return cmp.Compare(b.worst, a.worst) })
	healthy := len(slices.DeleteFunc(slices.Clone(blocks), func(b *hostBlock) bool { return b.worst > 0 || b.unknown }))
	sc.rows = append(sc.rows, row{key: rowKey{kind: foldRow, job: j.ID}, job: j, draw: func(columns) *line {
		l := sc.gutter(state.Info, false, false).add(good, fmt.Sprintf("%d of %s healthy", healthy, humanize.Count(len(blocks), "host")))
		return l.add(muted, fmt.Sprintf(" %s median %s %s Enter lists all ranks", sc.dot, humanize.Size(sc.view(j).medianBytes), sc.dot))
	}})
	sc.listHeatMap(j, blocks)
}

func (sc *scene) listHeatMap(j *state.Job, blocks []*hostBlock) {
	const mostNamed, widestName = 24, 12
	nameWidth, cells := 0, 0
	for _, b := range blocks {
		if cells = max(cells, len(b.ranks)); len(blocks) <= mostNamed {
			nameWidth = min(max(nameWidth, humanize.Width(b.name)+1), widestName)
		}
	}
	blockWidth := nameWidth + cells + 1 + min(nameWidth, 1)
	for group := range slices.Chunk(blocks, max((sc.width-gutterWidth)/blockWidth, 1)) {
		sc.addPlain(false, func(columns) *line {
			l, v := new(line).space(gutterWidth), sc.view(j)
			for _, b := range group {
				start := l.width
				l.join(text(muted, b.name).cut(max(nameWidth-1, 0), sc.ellipsis)).padTo(start + nameWidth)
				for _, r := range b.ranks {
					if bytes, known := r.Bytes.Get(); known {
						level := []series.Range{{High: bytes, Known: true}}
						l.addSized(sc.ink(j, r, own), humanize.Sparkline(level, int64(v.lowMiB)*sample.MiB, int64(v.highMiB)*sample.MiB, sc.ascii), 1)
					} else {
						l.add(muted, "?")
					}
				}
				l.padTo(min(start+blockWidth, sc.width))
			}
			return l
		})
	}
}
