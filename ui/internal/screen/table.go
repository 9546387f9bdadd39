package screen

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
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	gutterWidth       = 3
	sizeWidth         = 6
	maxHostWidth      = 14
	maxSparklineWidth = 60
)

// table draws the Scene's rows. It lasts for one frame.
type table struct {
	*Scene
	rankWidth, hostWidth, gpuWidth, pidWidth int
	sparklineWidth, noteWidth, gap           int
	before, after                            []column // the sparkline
	// memory is filled as rows ask for it, since the history of a job that is out of sight need not be read.
	memory map[*state.Job]jobMemory
}

// jobMemory is what all of a job's rows share.
type jobMemory struct {
	scale       draw.Scale
	medianBytes int64
}

func newTable(sc *Scene, withLoad bool) *table {
	t := &table{Scene: sc, rankWidth: 2, gpuWidth: 4, pidWidth: 6, gap: 1, memory: map[*state.Job]jobMemory{}}
	if sc.width >= 60 {
		t.rankWidth = len("RANK")
		t.gap = 2
	}
	for _, r := range sc.rows {
		t.widenFor(r)
	}
	if sc.width >= 70 {
		t.pidWidth++
	}
	t.before = columnsThatFit(memoryColumns, sc.width-t.hostWidth)
	if withLoad {
		t.after = columnsThatFit(loadColumns, sc.width-t.hostWidth)
	}
	rest := sc.width - gutterWidth - t.rankWidth - t.hostWidth - t.gpuWidth - t.pidWidth - sizeWidth - 2*t.gap
	for _, c := range slices.Concat(t.before, t.after) {
		rest -= c.width
	}
	t.sparklineWidth = min(max(rest*42/100, 0), maxSparklineWidth)
	t.noteWidth = max(rest-t.sparklineWidth, 0)
	return t
}

func (t *table) widenFor(r row) {
	if r.other != nil {
		t.gpuWidth = max(t.gpuWidth, len(humanize.GPUList(r.other.gpus))+1)
		t.pidWidth = max(t.pidWidth, len(strconv.Itoa(r.other.PID.Or(0)))+1)
	}
	if r.rank == nil {
		return
	}
	t.rankWidth = max(t.rankWidth, len(humanize.RankNumber(r.rank)))
	t.gpuWidth = max(t.gpuWidth, len(humanize.GPUList(r.rank.GPUs))+1)
	t.pidWidth = max(t.pidWidth, len(humanize.RankPID(r.rank))+1)
	if len(t.Hosts) > 1 {
		t.hostWidth = min(max(t.hostWidth, humanize.Width(r.rank.Host)+2), maxHostWidth)
	}
}

func (t *table) memoryOf(j *state.Job) jobMemory {
	memory, known := t.memory[j]
	if !known {
		memory = jobMemory{draw.ScaleOf(t.State, j, figure.RankMemory, t.window), medianBytes(j)}
		t.memory[j] = memory
	}
	return memory
}

func medianBytes(j *state.Job) int64 {
	var sizes []int64
	for i := range j.Ranks {
		if bytes := j.Ranks[i].Bytes.Or(0); bytes > 0 {
			sizes = append(sizes, bytes)
		}
	}
	if len(sizes) == 0 {
		return 0
	}
	slices.Sort(sizes)
	return sizes[(len(sizes)-1)/2]
}

// gutter starts a row. Its first cell is left for the cursor, and the rest is for a mark.
func gutter(style draw.Style, mark string) *draw.Line {
	return draw.Indent(1).Add(style, mark).PadTo(gutterWidth)
}

func severityGutter(severity state.Severity) *draw.Line {
	return gutter(draw.StyleOf(severity), severity.Mark())
}

func blankGutter() *draw.Line { return draw.Indent(gutterWidth) }

// identity is the cells that say who a row is.
type identity struct{ rank, host, gpus, pid string }

func (t *table) addIdentity(l *draw.Line, style draw.Style, who identity) *draw.Line {
	l.Right(style, who.rank, t.rankWidth)
	if t.hostWidth > 0 {
		end := l.Width() + t.hostWidth
		l.Space(2).Add(draw.Muted, who.host).Cut(end, "").PadTo(end)
	}
	return l.Right(style, who.gpus, t.gpuWidth).Right(draw.Muted, who.pid, t.pidWidth)
}

func (t *table) headings() *draw.Line {
	who := identity{rank: "RANK", host: "HOST", gpus: "GPU", pid: "PID"}
	if t.rankWidth < len(who.rank) {
		who.rank = "R"
	}
	l := t.addIdentity(blankGutter(), draw.Muted, who).Right(draw.Muted, "GiB", sizeWidth)
	for _, c := range t.before {
		l.Right(draw.Muted, c.heading, c.width)
	}
	span := strings.ToUpper(humanize.Span(t.window))
	if t.sparklineWidth >= len("LAST "+span) {
		span = "LAST " + span
	}
	end := l.Width() + t.gap + t.sparklineWidth
	l.Space(t.gap).Add(draw.Muted, span).Cut(end, "").PadTo(end)
	for _, c := range t.after {
		l.Right(draw.Muted, c.heading, c.width)
	}
	return l
}

func (t *table) jobHeading(j *state.Job) *draw.Line {
	const (
		minTitleWidth = 24
		minRuleWidth  = 5
	)
	title := draw.Text(draw.Badge, " "+j.Label+" ").Space(1).Add(draw.Strong, cmp.Or(j.Title, "job"))
	if j.End != nil && !j.End.Cause.Failed() {
		title = draw.Text(draw.Muted, " "+j.Label+"  "+j.Title)
	}
	legend := new(draw.Line)
	if t.width >= 70 && t.seemsHealthy(j) {
		legend.Add(draw.Good, t.OK+" healthy").Space(2)
	}
	scale := t.memoryOf(j).scale
	facts := humanize.JobFacts(j, t.Time)
	facts = slices.Insert(facts, min(2, len(facts)), fmt.Sprintf("scale %d-%.0f GiB", scale.Low/sample.GiB, float64(scale.High)/float64(sample.GiB)))
	separator := " " + t.Dot + " "
	room := t.width - min(title.Width(), minTitleWidth) - legend.Width() - minRuleWidth
	for len(facts) > 0 && humanize.Width(strings.Join(facts, separator)) > room {
		facts = facts[:len(facts)-1]
	}
	legend.Add(draw.Muted, strings.Join(facts, separator))
	title.Cut(max(t.width-legend.Width()-minRuleWidth, minTitleWidth), t.Ellipsis)
	return t.Ruled(title, legend, t.width)
}

// seemsHealthy is never true on figures that are not current.
func (t *table) seemsHealthy(j *state.Job) bool {
	troubled := slices.ContainsFunc(t.findings, func(f state.Finding) bool { return f.JobID == j.ID && f.Severity > state.Info })
	return !troubled && j.Phase == state.Running && !t.isPast() && t.stale <= 0
}

func (t *table) rankLine(j *state.Job, r *state.Rank) *draw.Line {
	memory := t.memoryOf(j)
	notes := t.notes.Of(j, r)
	worst, marked := worstNote(notes)
	cells := rankCells{theme: t.Theme, job: j, rank: r, style: plotStyle(notes, draw.Own)}
	if g := t.currentGPU(r); g != nil {
		cells.gpu = g.GPU
		if note, burdened := strayBurden(g); burdened {
			notes = append(notes, note)
			worst = max(worst, note.Severity)
			marked = true
		}
	}

	l := blankGutter()
	if t.tagged[keyOfRank(j, r)] {
		l = gutter(draw.Accent, "*")
	} else if marked {
		l = severityGutter(worst)
	}
	whoStyle, sizeStyle := draw.Plain, draw.Strong
	if cells.style != draw.Own {
		sizeStyle = cells.style
	} else if r.Gone {
		whoStyle, sizeStyle = draw.Muted, draw.Muted
		cells.style = draw.Peer
	}
	who := identity{host: r.Host, gpus: humanize.GPUList(r.GPUs), pid: humanize.RankPID(r)}
	if !j.Lone {
		who.rank = humanize.RankNumber(r)
	}
	t.addIdentity(l, whoStyle, who)
	l.Right(sizeStyle, gib(t.lastBytes(j, r)), sizeWidth)
	addCells(l, t.before, cells)
	sparkline := t.Sparkline(r.History.Of(figure.RankMemory), memory.scale, t.sparklineWidth)
	l.Space(t.gap).AddSized(cells.style, sparkline, t.sparklineWidth)
	addCells(l, t.after, cells)
	return l.Space(t.gap).Join(t.noteCell(j, r, notes))
}

func addCells(l *draw.Line, columns []column, cells rankCells) {
	for _, c := range columns {
		style, content := c.cell(cells)
		l.Right(style, content, c.width)
	}
}

// currentGPU is a living rank's fullest GPU, or nil.
func (t *table) currentGPU(r *state.Rank) *state.GPU {
	if len(r.GPUs) == 0 || r.Gone {
		return nil
	}
	return t.GPU(r.Host, r.GPUs[0])
}

// lastBytes is what a rank holds, or held as its job ended.
func (t *table) lastBytes(j *state.Job, r *state.Rank) opt.Value[int64] {
	if j.End == nil {
		return r.Bytes
	}
	last := r.History.Of(figure.RankMemory).Between(j.End.At.Add(-t.window/30), j.End.At)
	return opt.If(last.High, last.Known)
}

// strayBurden is the note for the rank whose card pays for the strays.
func strayBurden(g *state.GPU) (state.Note, bool) {
	count := 0
	for _, held := range g.Holdings {
		if held.Use == state.Stray && held.Bytes.Known() {
			count++
		}
	}
	if count == 0 {
		return state.Note{}, false
	}
	note := fmt.Sprintf("+%s here, %s", humanize.Count(count, "stray"), humanize.Size(g.Bytes(state.Stray)))
	return state.Note{Severity: state.Warning, Traits: state.Traits{Elsewhere: true}, Place: state.Place{Note: note}}, true
}

// noteCell shortens notes, the least important first, until they fit.
func (t *table) noteCell(j *state.Job, r *state.Rank, notes []state.Note) *draw.Line {
	room := t.noteWidth
	if j.Lone {
		room /= 2 // the rest is for its command
	}
	cell := t.shortenNotes(notes, len(notes))
	for clauseAt := len(notes) - 1; clauseAt >= -1 && cell.Width() > room; clauseAt-- {
		cell = t.shortenNotes(notes, clauseAt)
	}
	switch {
	case j.Lone:
		cell.Space(min(cell.Width(), 2)).Add(draw.Muted, cmp.Or(strings.TrimSpace(j.Title+"  "+j.User), notVisible))
	case cell.Width() > 0:
	case r.Bytes == opt.Of[int64](0):
		cell.Add(draw.Muted, "no GPU yet")
	case !r.Gone && !r.Bytes.Known() && !t.isPast():
		cell.Add(draw.Muted, "unknown")
	}
	return cell.Cut(t.noteWidth, t.Ellipsis)
}

// shortenNotes cuts the note at clauseAt to its first clause, and those after it to their first word.
func (t *table) shortenNotes(notes []state.Note, clauseAt int) *draw.Line {
	l := new(draw.Line)
	for i, n := range notes {
		content := n.Note
		if i == clauseAt {
			content, _, _ = strings.Cut(content, ",")
		} else if i > clauseAt {
			content = headword(content)
		}
		style := draw.StyleOf(n.Severity)
		if n.Traits.Elsewhere {
			style = draw.Stray
		}
		l.Gap(t.gap).Add(style, content)
	}
	return l
}

// headword is a note's first word, with its number if it starts with one.
func headword(note string) string {
	parts := strings.SplitN(note, " ", 3)
	if len(parts) > 1 && strings.HasPrefix(note, "+") {
		return parts[0] + " " + parts[1]
	}
	return parts[0]
}
