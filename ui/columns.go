package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	gutterWidth = 3
	sizeWidth   = 6
)

// columns is the list's layout at one width.
type columns struct {
	rank, host, gpu, pid int
	before, after        []numberColumn // the sparkline
	spark, note, gap     int
}

// numberColumn is a column that goes when the pane is narrow.
type numberColumn struct {
	heading string
	width   int
	// from is the pane's width at which it appears.
	from int
	cell func(cellOf) (style, string)
}

type cellOf struct {
	*scene
	job  *state.Job
	rank *state.Rank
	gpu  sample.GPU // its fullest; empty if that is not its any more
	ink  style
}

func figuresBefore() []numberColumn {
	return []numberColumn{
		{"PEAK", sizeWidth, 104, func(c cellOf) (style, string) { return muted, humanize.Maybe(c.rank.PeakBytes, humanize.GiB) }},
		{"PEERS", sizeWidth + 1, 60, peersCell},
		{"FREE", sizeWidth, 78, func(c cellOf) (style, string) { return muted, humanize.Maybe(c.rank.FreeBytes, humanize.GiB) }},
		{"STRAY", sizeWidth, 112, func(c cellOf) (style, string) {
			if c.rank.StrayBytes == opt.Of[int64](0) {
				return faint, ""
			}
			return strayed, humanize.Maybe(c.rank.StrayBytes, humanize.GiB)
		}},
	}
}

func figuresAfter() []numberColumn {
	return []numberColumn{
		{"UTIL", 5, 68, func(c cellOf) (style, string) { return muted, humanize.Maybe(c.gpu.UtilPercent, humanize.Percent) }},
		{"TEMP", 6, 140, func(c cellOf) (style, string) { return muted, humanize.Maybe(c.gpu.TemperatureC, c.celsius) }},
		{"WATTS", 6, 140, func(c cellOf) (style, string) { return muted, humanize.Maybe(c.gpu.PowerMilliW, humanize.Watts) }},
	}
}

func (t *theme) celsius(degrees int) string { return strconv.Itoa(degrees) + t.degrees }

// peersCell is the rank against its job's median. A difference that is mere noise is drawn as level.
func peersCell(c cellOf) (style, string) {
	const levelShare = 50
	median := c.view(c.job).medianBytes
	switch excess := c.rank.Bytes.Or(0) - median; {
	case len(c.job.Ranks) < 2 || c.rank.Bytes.Or(0) == 0:
		return faint, ""
	case max(excess, -excess) < max(median/levelShare, sample.GiB/10):
		return faint, "="
	case excess < 0:
		return muted, humanize.GiB(excess)
	case c.ink != own:
		return c.ink, "+" + humanize.GiB(excess)
	default:
		return muted, "+" + humanize.GiB(excess)
	}
}

// columns leaves out each GPU's load if the GPU block shows it: those are the cells that change every second.
func (sc *scene) columns(withLoad bool) columns {
	const widestHost, widestSpark = 14, 60
	c := columns{rank: 2, gpu: 4, pid: 6, gap: 1}
	if sc.width >= 60 {
		c.rank, c.gap = len("RANK"), 2
	}
	for _, r := range sc.rows {
		if r.rank != nil {
			c.rank, c.gpu, c.pid = max(c.rank, len(humanize.RankNumber(r.rank))), max(c.gpu, len(humanize.GPUList(r.rank.GPUs))+1), max(c.pid, len(humanize.RankPID(r.rank))+1)
			if len(sc.Hosts) > 1 {
				c.host = min(max(c.host, humanize.Width(r.rank.Host)+2), widestHost)
			}
		} else if r.other != nil {
			c.gpu, c.pid = max(c.gpu, len(gpuList(r.other.gpus))+1), max(c.pid, len(strconv.Itoa(r.other.PID.Or(0)))+1)
		}
	}
	if sc.width >= 70 {
		c.pid++
	}
	tooWide := func(f numberColumn) bool { return sc.width-c.host < f.from }
	if c.before = slices.DeleteFunc(figuresBefore(), tooWide); withLoad {
		c.after = slices.DeleteFunc(figuresAfter(), tooWide)
	}
	rest := sc.width - gutterWidth - c.rank - c.host - c.gpu - c.pid - sizeWidth - 2*c.gap
	for _, f := range slices.Concat(c.before, c.after) {
		rest -= f.width
	}
	c.spark = min(max(rest*42/100, 0), widestSpark)
	c.note = max(rest-c.spark, 0)
	return c
}

// lead adds the cells that say who a row is.
func (c columns) lead(l *line, s style, rank, host, gpu, pid string) *line {
	l.right(s, rank, c.rank)
	if c.host > 0 {
		end := l.width + c.host
		l.space(2).add(muted, host).cut(end, "").padTo(end)
	}
	return l.right(s, gpu, c.gpu).right(muted, pid, c.pid)
}

func (sc *scene) columnHeadings(c columns) *line {
	rank := "RANK"
	if c.rank < len(rank) {
		rank = "R"
	}
	l := c.lead(new(line).space(gutterWidth), muted, rank, "HOST", "GPU", "PID").right(muted, "GiB", sizeWidth)
	for _, f := range c.before {
		l.right(muted, f.heading, f.width)
	}
	span := strings.ToUpper(humanize.Span(sc.window))
	if c.spark >= len(span)+len("LAST ") {
		span = "LAST " + span
	}
	end := l.width + c.gap + c.spark
	l.space(c.gap).add(muted, span).cut(end, "").padTo(end)
	for _, f := range c.after {
		l.right(muted, f.heading, f.width)
	}
	return l
}

// gutter holds the severity's mark. The first cell is left for the cursor.
func (sc *scene) gutter(worst state.Severity, marked, tagged bool) *line {
	l := new(line).space(1)
	switch {
	case tagged:
		l.add(accent, "*")
	case marked:
		l.add(styleOf(worst), worst.Mark())
	}
	return l.padTo(gutterWidth)
}

func (sc *scene) rankLine(c columns, j *state.Job, r *state.Rank, tagged bool) *line {
	notes := sc.notes.Of(j, r)
	worst, marked := severity(notes)
	cell := cellOf{scene: sc, job: j, rank: r, ink: sc.ink(j, r, own)}
	if len(r.GPUs) > 0 && !r.Gone {
		if g := sc.GPU(r.Host, r.GPUs[0]); g != nil {
			cell.gpu = g.GPU
			if note, burdened := strayBurden(g); burdened {
				notes = append(notes, note)
				worst, marked = max(worst, note.Severity), true
			}
		}
	}
	who, number, size := plain, humanize.RankNumber(r), strong
	if j.Lone {
		number = ""
	}
	if cell.ink != own {
		size = cell.ink
	} else if r.Gone {
		who, size, cell.ink = muted, muted, peer
	}
	bytes := r.Bytes
	if j.End != nil { // the last that it held
		last := r.History.Of(figure.RankMemory).Between(j.End.At.Add(-2*sc.window/60), j.End.At)
		bytes = opt.If(last.High, last.Known)
	}
	l := c.lead(sc.gutter(worst, marked, tagged), who, number, r.Host, humanize.GPUList(r.GPUs), humanize.RankPID(r)).right(size, humanize.Maybe(bytes, humanize.GiB), sizeWidth)
	figures := func(list []numberColumn) {
		for _, f := range list {
			s, content := f.cell(cell)
			l.right(s, content, f.width)
		}
	}
	figures(c.before)
	v := sc.view(j)
	axis := axisEndingAt(v.end, sc.window, c.spark)
	l.space(c.gap).addSized(cell.ink, humanize.Sparkline(r.History.Of(figure.RankMemory).Columns(axis.from, axis.step, c.spark), int64(v.lowMiB)*sample.MiB, int64(v.highMiB)*sample.MiB, sc.ascii), c.spark)
	figures(c.after)
	return l.space(c.gap).join(sc.noteCell(j, r, notes, c))
}

// strayBurden is the note for the rank whose card pays for the strays.
func strayBurden(g *state.GPU) (state.Note, bool) {
	count := 0
	for _, held := range g.Holdings {
		if held.Use == state.Stray && held.Bytes.Known() {
			count++
		}
	}
	note := fmt.Sprintf("+%s here, %s", humanize.Count(count, "stray"), humanize.Size(g.Bytes(state.Stray)))
	return state.Note{Severity: state.Warning, Traits: state.Traits{Elsewhere: true}, Place: state.Place{Note: note}}, count > 0
}

// noteCell shortens notes to their first clause and then their first word, the least important first, until they fit.
func (sc *scene) noteCell(j *state.Job, r *state.Rank, notes []state.Note, c columns) *line {
	room := c.note
	if j.Lone {
		room /= 2 // the rest is for its command
	}
	var cell *line
	for whole := len(notes); whole >= -1 && (cell == nil || cell.width > room); whole-- {
		cell = new(line)
		for i, n := range notes {
			content, s := n.Note, styleOf(n.Severity)
			if i == whole {
				content, _, _ = strings.Cut(content, ",")
			} else if i > whole {
				content = headword(content)
			}
			if n.Traits.Elsewhere {
				s = strayed
			}
			cell.space(min(i, 1)*c.gap).add(s, content)
		}
	}
	switch {
	case j.Lone:
		cell.space(min(cell.width, 2)).add(muted, cmp.Or(strings.TrimSpace(j.Title+"  "+j.User), notVisible))
	case cell.width == 0 && r.Bytes == opt.Of[int64](0):
		cell.add(muted, "no GPU yet")
	case cell.width == 0 && !r.Gone && !r.Bytes.Known() && !sc.isPast:
		cell.add(muted, "unknown")
	}
	return cell.cut(c.note, sc.ellipsis)
}

// headword is a note's first word, with its number if it starts with one.
func headword(note string) string {
	parts := strings.SplitN(note, " ", 3)
	if len(parts) > 1 && strings.HasPrefix(note, "+") {
		return parts[0] + " " + parts[1]
	}
	return parts[0]
}
