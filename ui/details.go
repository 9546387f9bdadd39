package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	processesSection = "processes"
	variablesSection = "distributed variables"
)

func (m *model) detailsPager(sc *scene) []*line {
	d := sc.document()
	if other := sc.rows[sc.selected].other; other != nil {
		d.otherDetails(other)
	} else if sc.rank != nil {
		d.rankDetails(min(max(m.height*45/100, shortestChart), 30))
	}
	if m.anchor != "" {
		m.pageTop, m.anchor = d.anchors[m.anchor], ""
	}
	return m.pager(sc, d.lines)
}

func (d *document) otherDetails(p *otherProcess) {
	d.section("pid " + humanize.Maybe(p.PID, strconv.Itoa))
	d.entry(muted, "memory", humanize.Maybe(p.Bytes, humanize.Size)+" on "+humanize.Numbered("GPU", p.gpus)+", type "+p.Kinds.String())
	d.entry(muted, "SM use", humanize.Maybe(p.SMPercent, humanize.Percent))
	d.entry(muted, "command", p.describe())
}

func (d *document) rankDetails(chartHeight int) {
	j, r := d.job, d.rank
	d.lines = append(d.lines, d.chart(chartHeight)...)
	if j.Lone {
		d.section("pid " + humanize.RankPID(r))
	} else {
		d.section(fmt.Sprintf("job %s rank %s", j.Label, humanize.RankNumber(r)))
		d.entry(muted, "process", fmt.Sprintf("pid %s on %s, local rank %s", humanize.RankPID(r), r.Host, humanize.Maybe(r.Local, strconv.Itoa)))
	}
	d.entry(muted, "memory", fmt.Sprintf("%s on GPU %s, peak %s, %s free, %s stray", humanize.Maybe(r.Bytes, humanize.Size), humanize.GPUList(r.GPUs),
		humanize.Maybe(r.PeakBytes, humanize.Size), humanize.Maybe(r.FreeBytes, humanize.Size), humanize.Maybe(r.StrayBytes, humanize.Size)))
	d.entry(muted, "load", fmt.Sprintf("SM %s; with its workers, host CPU %s and RAM %s",
		humanize.Maybe(r.SMPercent, humanize.Percent), humanize.Maybe(r.CPUPercent, humanize.Percent), humanize.Maybe(r.RSSBytes, humanize.Size)))
	for _, index := range r.GPUs {
		if g := d.GPU(r.Host, index); g != nil {
			d.entry(muted, "GPU "+strconv.Itoa(index), fmt.Sprintf("%s, %s, %s W, %s %s", cmp.Or(g.Name, humanize.Unknown),
				humanize.Maybe(g.TemperatureC, d.celsius), humanize.Maybe(g.PowerMilliW, humanize.Watts), g.BusID, g.UUID))
		}
	}
	d.entry(muted, "job", strings.Join(append(humanize.JobFacts(j, d.Time), "id "+j.ID), ", "))
	command := j.Command
	if r.Program != nil && !r.Spawned {
		command = strings.Join(r.Program.Args, " ")
	}
	d.entry(muted, "command", cmp.Or(command, notVisible))
	d.jobFindings()
	d.processTree()
	d.variables(r.Program)
}

func (d *document) jobFindings() {
	about := slices.DeleteFunc(slices.Clone(d.findings), func(f state.Finding) bool { return f.JobID != d.job.ID && !d.isAbout(f) })
	if len(about) > 0 {
		d.section("findings")
	}
	for _, f := range about {
		lines := d.wrapFinding(f)
		d.lines = slices.Concat(d.lines, lines.summary, slices.Concat(lines.advice...))
	}
}

func (d *document) processTree() {
	d.section(processesSection)
	depth := 0
	add := func(depth int, p *sample.Program, what string) {
		l := new(line).space(1+2*depth).add(plain, strconv.Itoa(p.PID)).add(accent, " "+what)
		if strays := d.strayBytesOf(p.PID); strays > 0 {
			l.add(strayed, " stray "+humanize.Size(strays))
		}
		d.lines = append(d.lines, l.add(muted, "  "+strings.Join(p.Args, " ")))
	}
	helpers := slices.DeleteFunc(slices.Clone(d.job.Helpers), func(h state.Helper) bool { return h.Host != d.rank.Host })
	for _, h := range helpers {
		if h.Role == state.JobLauncher && opt.Of(h.Program.PID) == d.job.LauncherPID {
			add(0, h.Program, d.job.Launcher)
			depth = 1
		}
	}
	if d.rank.Program != nil && !d.rank.Gone {
		what := "rank " + humanize.RankNumber(d.rank)
		if d.job.Lone {
			what = "process"
		}
		add(depth, d.rank.Program, what)
	}
	for _, h := range helpers {
		if h.Rank == opt.Of(d.rank.Number) {
			add(depth+1, h.Program, string(h.Role))
		}
	}
}

func (d *document) strayBytesOf(pid int) (sum int64) {
	for _, g := range d.blockHost().GPUs {
		for _, held := range g.Holdings {
			if held.Use == state.Stray && held.PID == opt.Of(pid) {
				sum += held.Bytes.Or(0)
			}
		}
	}
	return sum
}

func (d *document) variables(p *sample.Program) {
	d.section(variablesSection)
	switch {
	case p == nil || p.VarsAccess == sample.VarsDenied:
		d.paragraph(muted, "They cannot be read from here.")
	case p.VarsAccess == sample.VarsWiped:
		d.paragraph(muted, "The process wiped them when it set its title.")
	case len(p.Vars) == 0:
		d.paragraph(muted, "It was started with none. What it sets later cannot be seen from outside.")
	default:
		for _, name := range slices.Sorted(maps.Keys(p.Vars)) {
			d.lines = append(d.lines, wrapped(text(muted, " "+name+"="), plain, p.Vars[name], d.width)...)
		}
	}
}
