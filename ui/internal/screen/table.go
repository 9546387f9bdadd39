package screen

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

const (
	gutterWidth  = 3
	maxHostWidth = 12
	// Most sites fit the least width, so that a change of site seldom moves a column.
	minSiteWidth = 14
	maxSiteWidth = 24
)

// table draws the Scene's rows. It lasts for one frame.
type table struct {
	*Scene
	ranks, processes format
	gap              int
	// memory is filled as rows ask for it, since the history of a job that is out of sight need not be read.
	memory map[*state.Job]jobMemory
}

// jobMemory is what all of a job's rows share.
type jobMemory struct {
	scale       draw.Scale
	medianBytes int64
}

// widths are those of the widest cells. All rows count, so that scrolling moves no column.
type widths struct {
	number, host, gpus, pid, owner, command int
	// These are 0 where no row has one.
	stray, rankSite, processSite int
	// note is that of the longest notes on a rank.
	note int
	// hasLivingRank is false where all ranks in the table have gone.
	hasLivingRank bool
}

func newTable(sc *Scene) *table {
	t := &table{Scene: sc, gap: 2, memory: map[*state.Job]jobMemory{}}
	w := widths{number: len("RANK"), gpus: len("GPU"), pid: 6, owner: len("USER")}
	if sc.width < narrowWidth {
		t.gap = 1
		w.number = 2
		w.pid = 5
	}
	for _, r := range sc.rows {
		t.widenFor(&w, r)
	}
	who := []column{gpuColumn.sized(w.gpus), pidColumn.sized(w.pid)}
	if len(sc.Hosts) > 1 {
		who = slices.Insert(who, 0, hostColumn.sized(min(max(w.host, len("HOST")), maxHostWidth)))
	}
	t.ranks = t.rankFormat(who, w)
	t.processes = t.processFormat(who, w)
	return t
}

func (t *table) widenFor(w *widths, r row) {
	if p := r.other; p != nil {
		w.host = max(w.host, humanize.Width(p.host))
		w.gpus = max(w.gpus, len(humanize.GPUList(p.gpus)))
		w.pid = max(w.pid, len(number(p.PID)))
		_, name := t.spellOwner(t.processOwner(p))
		w.owner = max(w.owner, humanize.Width(name))
		w.command = max(w.command, humanize.Width(p.command()))
	}
	if r.rank == nil {
		return
	}
	w.host = max(w.host, humanize.Width(r.rank.Host))
	w.gpus = max(w.gpus, len(humanize.GPUList(r.rank.GPUs)))
	w.pid = max(w.pid, len(humanize.RankPID(r.rank)))
	if r.format == ofRanks {
		w.number = max(w.number, len(humanize.RankNumber(r.rank)))
		if r.rank.StrayBytes.Or(0) > 0 {
			w.stray = len(strayColumn.heading)
		}
		w.rankSite = max(w.rankSite, siteWidth(r.rank))
		w.note = max(w.note, t.noteWidth(r.job, r.rank))
		w.hasLivingRank = w.hasLivingRank || !r.rank.Gone
		return
	}
	w.processSite = max(w.processSite, siteWidth(r.rank))
	_, name := t.spellOwner(t.jobOwner(r.job))
	w.owner = max(w.owner, humanize.Width(name))
	remarks := t.remarks(r.job, r.rank, t.notes.Of(r.job, r.rank), t.width)
	w.command = max(w.command, t.processCommand(r.job, t.width).Width()+t.gap+remarks.Width()+progressWidth(r.job))
}

// noteWidth is the room that the notes on a rank ask for.
func (t *table) noteWidth(j *state.Job, r *state.Rank) int {
	notes := t.notes.Of(j, r)
	if g := t.FullestGPU(r); g != nil && !r.Gone {
		if note, burdened := strayBurden(g); burdened {
			notes = append(notes, note)
		}
	}
	width := -t.gap
	for _, note := range notes {
		words := note.Note
		if note.Traits.OfSpeed && note.Site.Known() && t.width < wideWidth { // the rest says where, as a column does
			words, _, _ = strings.Cut(words, ",")
		}
		width += t.gap + humanize.Width(words)
	}
	return width
}

func progressWidth(j *state.Job) int {
	if j.End != nil || !j.Progress.Known() {
		return 0
	}
	return usualProgressWidth
}

func (t *table) rankFormat(who []column, w widths) format {
	const (
		quietTailWidth = len("idle for 10 min")
		clockWidth     = 22
		maxTailWidth   = 42
		// The tail grows in steps, so that a changing figure in a note seldom moves a column.
		tailStep = 4
	)
	number := rankColumn.sized(w.number)
	if w.number < len(number.heading) {
		number.heading = "R"
	}
	f := format{lead: slices.Concat([]column{number}, who, []column{sizeColumn}), gap: t.gap}
	share := max(t.width*24/100, len("HEAVY stray"))
	f.tailWidth = min(share, quietTailWidth)
	if t.height <= len(t.rows)+barsHeight { // with no header, the clock stands above the tail
		f.tailWidth = min(share, clockWidth)
	}
	f.wantedTailWidth = min((w.note+tailStep-1)/tailStep*tailStep, maxTailWidth)
	f.tailWidth = max(f.tailWidth, min(share, f.wantedTailWidth))
	for _, c := range rankFigures(w) {
		if c.ofLiving && !w.hasLivingRank {
			continue
		}
		if c.plot != nil && t.width < narrowWidth {
			c.width = len(c.heading)
		}
		f.figures = append(f.figures, c)
	}
	return f.fit(t.width)
}

func (t *table) processFormat(who []column, w widths) format {
	f := format{figures: processFigures(w), tailHeading: "COMMAND", gap: t.gap}
	if t.hasRowsOf(ofRanks) && t.width >= narrowWidth { // to stand in line with them
		blank := rankColumn.sized(w.number)
		blank.heading = ""
		f.lead = []column{blank}
	}
	f.lead = slices.Concat(f.lead, who, []column{ownerColumn.sized(w.owner), sizeColumn})
	// Commands tell runs apart, so they get most of what a pane has beyond the figures that are always there.
	const essentialsWidth = 50
	maxTailWidth := max(t.width*2/5, (t.width-essentialsWidth)*2/3)
	f.tailWidth = min(max(w.command, len(f.tailHeading)), maxTailWidth)
	return f.fit(t.width)
}

func (t *table) formatOf(kind formatKind) format {
	if kind == ofProcesses {
		return t.processes
	}
	return t.ranks
}

// headings are those of the first row in sight that has columns.
func (t *table) headings(firstRow, width int) *draw.Line {
	for _, r := range t.rows[firstRow:] {
		if r.format != noFormat {
			return t.formatOf(r.format).headings(t, width)
		}
	}
	return new(draw.Line)
}

func (t *table) memoryOf(j *state.Job) jobMemory {
	memory, known := t.memory[j]
	if !known {
		memory = jobMemory{t.scaleOf(j, figure.RankMemory), medianBytes(j)}
		t.memory[j] = memory
	}
	return memory
}

func medianBytes(j *state.Job) int64 {
	sizes := make([]int64, 0, len(j.Ranks))
	for i := range j.Ranks {
		if bytes := j.Ranks[i].Bytes.Or(0); bytes > 0 {
			sizes = append(sizes, bytes)
		}
	}
	if len(sizes) == 0 {
		return 0
	}
	return list.LowerMedian(sizes)
}

// gutter starts a row. Its first cell is left for the cursor, and the rest is for a mark.
func gutter(style draw.Style, mark string) *draw.Line {
	return draw.Indent(1).Add(style, mark).PadTo(gutterWidth)
}

func severityGutter(severity state.Severity) *draw.Line {
	return gutter(draw.StyleOf(severity), severity.Mark())
}

func blankGutter() *draw.Line { return draw.Indent(gutterWidth) }

// cellsOf also returns the notes on the rank, and the gutter that they give it.
func (t *table) cellsOf(j *state.Job, r *state.Rank) (c *cells, notes []state.Note, mark *draw.Line) {
	notes = t.notes.Of(j, r)
	worst, marked := worstNote(notes)
	c = &cells{
		table: t, job: j, rank: r, host: r.Host, gpus: humanize.GPUList(r.GPUs), pid: humanize.RankPID(r),
		bytes: t.lastBytes(j, r), utilPercent: r.UtilPercent,
		textStyle: draw.Plain, sizeStyle: draw.Strong, plotStyle: memoryStyle(notes, draw.Own),
	}
	if c.plotStyle != draw.Own {
		c.sizeStyle = c.plotStyle
	} else if r.Gone {
		c.textStyle = draw.Muted
		c.sizeStyle = draw.Muted
		c.plotStyle = draw.Peer
	}
	if g := t.FullestGPU(r); g != nil && !r.Gone {
		c.gpu = g.GPU
		if note, burdened := strayBurden(g); burdened {
			notes = append(notes, note)
			worst = max(worst, note.Severity)
			marked = true
		}
	}
	switch {
	case t.tagged[keyOfRank(j, r)]:
		return c, notes, gutter(draw.Accent, "*")
	case marked:
		return c, notes, severityGutter(worst)
	}
	return c, notes, blankGutter()
}

func (t *table) rankLine(j *state.Job, r *state.Rank) *draw.Line {
	c, notes, mark := t.cellsOf(j, r)
	c.number = humanize.RankNumber(r)
	remarks := t.remarks(j, r, notes, t.ranks.tailWidth)
	if remarks.Width() == 0 && !r.Gone && !r.Bytes.Known() && !t.isPast() {
		remarks.Add(draw.Muted, "unknown")
	}
	return t.ranks.addAll(mark, c).Join(remarks.Cut(t.ranks.tailWidth, t.Ellipsis))
}

// lastBytes is what a rank holds, or held as its job ended.
func (t *table) lastBytes(j *state.Job, r *state.Rank) opt.Value[int64] {
	if j.End == nil {
		return r.Bytes
	}
	last := r.History.Of(figure.RankMemory).Between(j.End.At.Add(-t.window/30), j.End.At)
	return opt.If(last.High, last.Known)
}
