package screen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// detailsSection is a part of the details that can be shown alone.
type detailsSection int

const (
	allSections detailsSection = iota
	processesSection
	variablesSection
)

// details has all that is known of the selected rank or process.
type details struct {
	pager
	shown detailsSection
}

func openDetails(s *Session, shown detailsSection) Effect {
	if s.selection.kind != rankRow && s.selection.kind != otherRow {
		s.message = "Select a rank or a process first."
		return Effect{}
	}
	s.choose(s.selection)
	return switchTo(details{pager: newPager(), shown: shown})
}

// bindings have e and t each lead back from its section to the whole.
func (p details) bindings() []binding {
	toggle := func(b binding, section detailsSection, word string) binding {
		if p.shown == section {
			section = allSections
			word = "all details"
		}
		return b.offered(usual, word).does(func(s *Session) Effect { return openDetails(s, section) })
	}
	return pageBindings(toggle(keyVariables, variablesSection, "variables"), toggle(keyTree, processesSection, "tree"))
}

func (p details) Update(s *Session, message tea.Msg) (Screen, Effect) {
	effect := p.updateHoldingSelection(s, message, p.bindings())
	return p, effect
}

func (p details) Fit(sc *Scene) Screen {
	if sc.selected < 0 {
		return p
	}
	d := newDocument(sc)
	switch {
	case sc.other != nil:
		d.otherDetails(sc.other, p.shown)
	case sc.rank == nil:
		d.add(newTable(sc).jobLine(sc.job, jobLineForm{folded: true}))
	case p.shown == processesSection:
		d.processTree("processes of " + sc.selectedName())
	case p.shown == variablesSection:
		d.variables("distributed variables of "+sc.selectedName(), sc.rank.Program)
	default:
		d.rankDetails()
	}
	p.fill(sc, d.lines)
	return p
}

func (p details) View(sc *Scene, below func() []string) []string {
	if sc.selected < 0 { // as at a time before the job began
		return below()
	}
	return p.view(sc, hintsOf(p, sc))
}

func (sc *Scene) selectedName() string {
	if sc.job.Lone {
		return "pid " + humanize.RankPID(sc.rank)
	}
	return fmt.Sprintf("job %s rank %s", sc.job.Label, humanize.RankNumber(sc.rank))
}

func (d *document) otherDetails(p *otherProcess, shown detailsSection) {
	name := "pid " + number(p.PID)
	switch shown {
	case variablesSection:
		d.variables("distributed variables of "+name, p.Program)
		return
	case processesSection:
		d.section("processes of " + name)
		d.paragraph(draw.Muted, "It is in no job, so its parent and children are not followed.")
		return
	case allSections:
	}
	d.section(name)
	d.entry(draw.Muted, "memory", size(p.Bytes)+" on "+humanize.Numbered("GPU", p.gpus)+", type "+p.Kinds.String())
	d.entry(draw.Muted, "SM use", percent(p.SMPercent))
	d.entry(draw.Muted, "owner", cmp.Or(d.processOwner(p).name, humanize.Unknown))
	d.entry(draw.Muted, "command", p.command())
}

func (d *document) rankDetails() {
	j, r := d.job, d.rank
	hasDied := j.End != nil && j.End.Cause.Failed()
	if hasDied { // the overview has only the start of it
		d.jobFindings()
		d.add(new(draw.Line))
	}
	chartHeight := min(max(d.height*45/100, minChartHeight), 30)
	d.add(d.charts(chartHeight)...)
	d.section(d.selectedName())
	if !j.Lone {
		d.entry(draw.Muted, "process", fmt.Sprintf("pid %s on %s, local rank %s", humanize.RankPID(r), r.Host, number(r.Local)))
	}
	d.rankMemory(r)
	if progress := d.progressFacts(j); len(progress) > 0 {
		d.entry(draw.Muted, "progress", strings.Join(progress, ", "))
	}
	if last := j.Previous; last != nil {
		d.entry(draw.Muted, "last run", fmt.Sprintf("%s, ended at %s; %s",
			last.Title, humanize.Clock(last.Ended, d.Time), humanize.AgainstPrevious(j, d.Time)))
	}
	load := fmt.Sprintf("utilisation %s over the last minute, SM %s; with its workers, host CPU %s and RAM %s",
		percent(r.UtilPercent), percent(r.SMPercent), percent(r.CPUPercent), size(r.HostRAMBytes))
	if idle, isLong := d.LongIdle(j, r); isLong {
		load = "idle for " + humanize.Span(idle) + "; " + load
	}
	if !r.Gone {
		d.entry(draw.Muted, "load", load)
	}
	if allowance := humanize.CPUAllowance(r); allowance != "" {
		d.entry(draw.Muted, "CPU", allowance)
	}
	if facts := humanize.RAMFacts(r); len(facts) > 0 {
		d.entry(draw.Muted, "host memory", strings.Join(facts, ", "))
	}
	d.topSites(r)
	for _, index := range r.GPUs {
		if g := d.GPU(r.Host, index); g != nil {
			d.gpuEntry(g)
		}
	}
	d.entry(draw.Muted, "job", strings.Join(append(humanize.JobFacts(j, d.Time), "id "+j.ID), ", "))
	command := j.Command
	if r.Program != nil && !r.Spawned {
		command = strings.Join(r.Program.Args, " ")
	}
	d.entry(draw.Muted, "command", cmp.Or(command, notVisible))
	if !hasDied {
		d.jobFindings()
	}
	d.processTree("processes")
	d.variables("distributed variables", r.Program)
}

// rankMemory gives, of a rank that has gone, only what was known.
func (d *document) rankMemory(r *state.Rank) {
	gpus := humanize.GPUList(r.GPUs)
	switch {
	case !r.Gone || r.Bytes.Known():
		d.entry(draw.Muted, "memory", fmt.Sprintf("%s on GPU %s, peak %s, %s free, %s stray",
			size(r.Bytes), gpus, size(r.PeakBytes), size(r.FreeBytes), size(r.StrayBytes)))
	case r.PeakBytes.Known():
		memory := fmt.Sprintf("peak %s on GPU %s", size(r.PeakBytes), gpus)
		if r.FreeBytes.Known() {
			memory += "; " + size(r.FreeBytes) + " was free when it was last seen"
		}
		d.entry(draw.Muted, "memory", memory)
	}
}

// topSites lists where a rank has spent the last minute.
func (d *document) topSites(r *state.Rank) {
	term := "mostly at"
	if site, known := opt.FromPointer(r.RecalledSite).Get(); known { // as in its row. A recorder hands on no shares
		d.entry(draw.Muted, term, humanize.SiteIn(site))
		return
	}
	if r.Whereabouts == nil {
		return
	}
	for _, top := range r.Whereabouts.Top {
		d.entry(draw.Muted, term, fmt.Sprintf("%s (%d%%)", humanize.SiteIn(top.Site), top.Percent))
		term = ""
	}
}

func (d *document) gpuEntry(g *state.GPU) {
	facts := []string{cmp.Or(g.Name, humanize.Unknown), humanize.Maybe(g.TemperatureC, d.Celsius), watts(g.PowerMilliW) + " W"}
	if clock, known := g.SMClockMHz.Get(); known {
		facts = append(facts, fmt.Sprintf("SM clock %d MHz", clock))
	}
	facts = append(facts, linkFacts(g)...)
	facts = append(facts, g.BusID+" "+g.UUID)
	d.entry(draw.Muted, "GPU "+strconv.Itoa(g.Index), strings.Join(facts, ", "))
}

func (d *document) jobFindings() {
	about := list.Filter(d.findings, func(f state.Finding) bool { return f.JobID == d.job.ID || d.isAboutSelected(f) })
	if len(about) > 0 {
		d.section("findings")
	}
	for _, f := range about {
		wrapped := d.wrapFinding(f)
		d.add(wrapped.summary...)
		d.add(slices.Concat(wrapped.advice...)...)
	}
}

func (d *document) processTree(title string) {
	d.section(title)
	heading := len(d.lines)
	helpers := list.Filter(d.job.Helpers, func(h state.Helper) bool { return h.Host == d.rank.Host })
	rankDepth := 0
	for _, h := range helpers {
		if h.Role == state.JobLauncher && opt.Of(h.Program.PID) == d.job.LauncherPID {
			d.process(0, h.Program, d.job.Launcher)
			rankDepth = 1
		}
	}
	if d.rank.Program != nil && !d.rank.Gone {
		what := "rank " + humanize.RankNumber(d.rank)
		if d.job.Lone {
			what = "process"
		}
		d.process(rankDepth, d.rank.Program, what)
	}
	for _, h := range helpers {
		if h.Rank == opt.Of(d.rank.Number) {
			d.process(rankDepth+1, h.Program, string(h.Role))
		}
	}
	if len(d.lines) == heading {
		d.paragraph(draw.Muted, "None can be seen.")
	}
}

func (d *document) process(depth int, p *sample.Program, what string) {
	l := draw.Indent(1+2*depth).Add(draw.Plain, strconv.Itoa(p.PID)).Add(draw.Accent, " "+what)
	strayBytes := d.strayBytesOf(p.PID)
	if strayBytes > 0 {
		l.Add(draw.Stray, " stray "+humanize.Size(strayBytes))
	}
	d.add(l.Add(draw.Muted, "  "+strings.Join(p.Args, " ")))
}

func (d *document) strayBytesOf(pid int) (sum int64) {
	for _, g := range d.shownHost().GPUs {
		for _, held := range g.Holdings {
			if held.Use == state.Stray && held.PID == opt.Of(pid) {
				sum += held.Bytes.Or(0)
			}
		}
	}
	return sum
}

func (d *document) variables(title string, p *sample.Program) {
	d.section(title)
	switch {
	case p == nil || p.VarsAccess == sample.VarsDenied:
		d.paragraph(draw.Muted, "They cannot be read from here.")
	case p.VarsAccess == sample.VarsWiped:
		d.paragraph(draw.Muted, "The process wiped them when it set its title.")
	case len(p.Vars) == 0:
		d.paragraph(draw.Muted, "It was started with none. What it sets later cannot be seen from outside.")
	default:
		for _, name := range slices.Sorted(maps.Keys(p.Vars)) {
			d.add(draw.Wrapped(draw.Text(draw.Muted, " "+name+"="), draw.Plain, p.Vars[name], d.width)...)
		}
	}
}
