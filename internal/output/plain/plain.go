// Package plain writes a State as plain text, fit to paste into an issue.
package plain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	pageWidth  = 100
	timeLayout = "2006-01-02 15:04:05"
)

// page gathers paragraphs.
type page struct {
	strings.Builder
	state *state.State
	// width is that of a terminal narrower than pageWidth, and else 0.
	width int
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(&p.Builder, format+"\n", args...) }

func (p *page) paragraph() { p.WriteByte('\n') }

func (p *page) wrapped(first, text string) {
	indent := strings.Repeat(" ", len(first))
	p.line("%s%s", first, strings.Join(humanize.Wrap(text, cmp.Or(p.width, pageWidth)-len(first)), "\n"+indent))
}

// Look describes one moment.
func Look(s *state.State) string {
	p := &page{state: s}
	p.heading(s.Time.Format(timeLayout))
	if len(s.Findings) > 0 {
		p.paragraph()
		p.findings(s.Findings, false)
	}
	notes := state.NotesOf(s.Findings)
	for i := range s.Jobs {
		if j := &s.Jobs[i]; !j.Lone {
			p.jobHeading(j)
			p.ranks(j, notes)
		}
	}
	p.gpus()
	p.others()
	p.notes(nil)
	return p.String()
}

// Findings lists the findings that stand, with their advice.
func Findings(s *state.State) string {
	p := &page{state: s}
	p.findings(s.Findings, false)
	p.notes(nil)
	return p.String()
}

func (p *page) indented(lines []string) {
	for _, line := range lines {
		p.line("  %s", line)
	}
}

func (p *page) heading(when string) {
	p.line("ddptop  %s", strings.Join(Heading(p.state, when, "x"), "  "))
}

// Heading names the machines and the time. times is the sign in "8 x H100".
func Heading(s *state.State, when, times string) []string {
	var parts []string
	if len(s.Hosts) == 1 {
		parts = append(parts, s.Hosts[0].Name, humanize.Models(s, times))
		if driver := s.Hosts[0].Driver; driver != "" {
			parts = append(parts, "driver "+driver)
		}
	} else {
		parts = append(parts, humanize.Count(len(s.Hosts), "host"), humanize.Models(s, times))
	}
	parts = append(parts, when)
	if s.Origin == sample.FromSimulation {
		parts = append(parts, "(simulated)")
	}
	return parts
}

func (p *page) findings(findings []state.Finding, timed bool) {
	if len(findings) == 0 {
		p.line("No findings.")
	}
	for _, f := range findings {
		p.wrapped(fmt.Sprintf("%-3s", f.Severity.Mark()), string(f.Kind)+": "+Summary(p.state, f, timed))
		for _, advice := range f.Advice {
			p.wrapped("   - ", advice)
		}
	}
}

// Summary is a finding's sentence, with its hosts and, if timed, with when it was seen.
func Summary(s *state.State, f state.Finding, timed bool) string {
	summary := f.Summary + hostsOf(s, f)
	if timed && f.LastSeen.After(f.FirstSeen) {
		summary += whenSeen(f, s.Time)
	}
	return summary
}

func whenSeen(f state.Finding, now time.Time) string {
	from, to := humanize.Clock(f.FirstSeen, now), humanize.Clock(f.LastSeen, now)
	const day, timeOfDay = "Jan 2", "15:04"
	hasNoDate := from == f.FirstSeen.Format(timeOfDay)
	switch {
	case f.Traits.TellsOfEnd && hasNoDate: // its sentence has the time
		return ""
	case f.Traits.TellsOfEnd:
		return " That was on " + f.FirstSeen.Format(day) + "."
	case from == to && strings.Contains(f.Summary, " at "+from):
		return ""
	case from == to:
		return " Seen at " + from + "."
	}
	return " Seen from " + from + " to " + to + "."
}

// hostsOf is a sentence that says where a finding is, if there are several hosts and its summary leaves one out.
func hostsOf(s *state.State, f state.Finding) string {
	const maxNamed = 4
	var hosts []string
	for _, place := range f.Where {
		// A rank on a host that is not watched has neither a pid nor a GPU.
		if (place.PID.Known() || place.GPU.Known()) && !slices.Contains(hosts, place.Host) {
			hosts = append(hosts, place.Host)
		}
	}
	said := strings.Fields(f.Summary)
	unsaid := func(host string) bool {
		return !slices.ContainsFunc(said, func(word string) bool { return strings.Trim(word, "().,:;") == host })
	}
	switch {
	case len(s.Hosts) < 2 || !slices.ContainsFunc(hosts, unsaid):
		return ""
	case len(hosts) > maxNamed:
		hosts = append(hosts[:maxNamed-1], strconv.Itoa(len(hosts)-maxNamed+1)+" more hosts")
	}
	return " On " + humanize.List(hosts) + "."
}

func (p *page) jobHeading(j *state.Job) {
	p.paragraph()
	p.line("%s", strings.TrimSpace(JobName(j)+"  "+j.Title))
	p.indented(JobFacts(p.state, j))
}

// JobName heads a job's part of a report: "Job A", or "Process 4242".
func JobName(j *state.Job) string {
	if j.Lone {
		return "Process " + humanize.Maybe(j.Ranks[0].PID, strconv.Itoa)
	}
	return "Job " + j.Label
}

// JobFacts are the lines under a job's name.
func JobFacts(s *state.State, j *state.Job) []string {
	lines := []string{strings.Join(append(humanize.JobFacts(j, s.LastSeen(j)), "id "+j.ID), ", ")}
	if progress := progressNote(s, j); progress != "" {
		lines = append(lines, progress)
	}
	if r := j.NearestRAMLimit(); r != nil {
		lines = append(lines, strings.Join(humanize.RAMFacts(r), ", "))
	}
	if against := humanize.AgainstPrevious(j, s.LastSeen(j)); against != "" {
		lines = append(lines, against)
	}
	return lines
}

// progressNote is empty for a job that has printed none.
func progressNote(s *state.State, j *state.Job) string {
	return strings.Join(humanize.ProgressFacts(s.ProgressOf(j)), ", ")
}

func (p *page) ranks(j *state.Job, notes state.Notes) {
	headings := []string{"MiB", "PEAK", "STRAY", "UTIL"}
	hasSites := slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return r.MostlyAt().Known() })
	if hasSites {
		headings = append(headings, "<MOSTLY AT")
	}
	t := p.rankTable(append(headings, "<NOTE")...)
	for i := range j.Ranks {
		r := &j.Ranks[i]
		var said []string
		idle := p.idleNote(j, r)
		for _, note := range notes.Of(j, r) {
			said = append(said, note.Note)
			if note.Traits.Episodic { // a stall says for how long
				idle = ""
			}
		}
		if idle != "" {
			said = append(said, idle)
		}
		cells := []string{mib(r.Bytes), mib(r.PeakBytes), mib(r.StrayBytes), percent(r.UtilPercent)}
		if hasSites {
			cells = append(cells, humanize.Maybe(r.MostlyAt(), humanize.Site))
		}
		p.addRank(t, r, append(cells, strings.Join(said, "; "))...)
	}
	t.write(p, "  ")
}

// idleNote is empty unless the rank has held memory for long without computing.
func (p *page) idleNote(j *state.Job, r *state.Rank) string {
	idle, isLong := p.state.LongIdle(j, r)
	if !isLong {
		return ""
	}
	return "idle for " + humanize.Span(idle)
}

func (p *page) rankTable(headings ...string) *table {
	return p.hostTable(append([]string{"RANK", "GPU", "PID"}, headings...)...)
}

func (p *page) addRank(t *table, r *state.Rank, cells ...string) {
	t.addOn(r.Host, append([]string{humanize.RankNumber(r), humanize.GPUList(r.GPUs), humanize.RankPID(r)}, cells...)...)
}

func (p *page) gpus() {
	t := p.hostTable("GPU", "USED MiB", "TOTAL", "UTIL", "TEMP", "POWER W", "FAN", "<BUS ID", "<NAME")
	for _, h := range p.state.Hosts {
		for _, g := range h.GPUs {
			name := g.Name
			if g.Err != "" {
				name = strings.TrimSpace(name + " ERROR: " + g.Err)
			}
			if g.Denied {
				name = strings.TrimSpace(name + " (no permission)")
			}
			t.addOn(h.Name, strconv.Itoa(g.Index), mib(g.UsedBytes), mib(g.TotalBytes), percent(g.UtilPercent),
				humanize.Maybe(g.TemperatureC, func(c int) string { return strconv.Itoa(c) + "C" }),
				humanize.Maybe(g.PowerMilliW, humanize.Watts)+"/"+humanize.Maybe(g.PowerCapMilliW, humanize.Watts),
				percent(g.FanPercent), cmp.Or(g.BusID, humanize.Unknown), name)
			for _, slice := range g.Instances {
				t.addOn(h.Name, "", mib(slice.UsedBytes), mib(slice.TotalBytes), "", "", "", "", "instance "+strconv.Itoa(slice.ID), slice.Name)
			}
		}
	}
	if len(t.rows) > 1 {
		p.paragraph()
		t.write(p, "")
	}
}

func (p *page) others() {
	t := p.hostTable("GPU", "PID", "<TYPE", "MiB", "UTIL", "<USER", "<COMMAND")
	for _, h := range p.state.Hosts {
		for _, g := range h.GPUs {
			for _, held := range g.Holdings {
				if !p.state.IsOtherProcess(held) {
					continue
				}
				user := humanize.Unknown
				if held.Program != nil {
					user = held.Program.User
				}
				t.addOn(h.Name, strconv.Itoa(g.Index), humanize.Maybe(held.PID, strconv.Itoa), held.Kinds.String(), mib(held.Bytes),
					percent(p.heldUtil(g.Index, held)), user, ansi.TruncateWc(cmp.Or(held.Command, "(not visible)"), 2*pageWidth, "..."))
			}
		}
	}
	if len(t.rows) > 1 {
		p.paragraph()
		p.line("Other processes")
		t.write(p, "  ")
		p.loneNotes()
	}
}

// heldUtil is a lone process's mean, as a rank has it, on its fullest GPU. Elsewhere it is the driver's estimate.
func (p *page) heldUtil(gpu int, held state.Holding) opt.Value[int] {
	j := p.state.Job(held.JobID)
	if j != nil && j.Lone && len(j.Ranks[0].GPUs) > 0 && j.Ranks[0].GPUs[0] == gpu {
		return j.Ranks[0].UtilPercent
	}
	return held.SMPercent
}

// loneNotes says of each lone process what a job's heading and rows would.
func (p *page) loneNotes() {
	for i := range p.state.Jobs {
		j := &p.state.Jobs[i]
		if !j.Lone || j.End != nil {
			continue
		}
		notes := []string{progressNote(p.state, j), p.idleNote(j, &j.Ranks[0]), humanize.AgainstPrevious(j, p.state.LastSeen(j))}
		if site, known := j.Ranks[0].MostlyAt().Get(); known {
			notes = append(notes, "mostly at "+humanize.Site(site))
		}
		notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
		if len(notes) > 0 {
			p.wrapped("  ", humanize.JobName(j)+": "+strings.Join(notes, "; "))
		}
	}
}

func (p *page) notes(ofInput []string) {
	notes := Notes(p.state, ofInput)
	if len(notes) > 0 {
		p.paragraph()
	}
	for _, note := range notes {
		p.wrapped("Note: ", note)
	}
}

// Notes ends a page with the parts of ddptop that are off, how its input was read, and what cannot be seen.
func Notes(s *state.State, ofInput []string) []string {
	notes := slices.Concat(s.Problems, ofInput)
	for _, h := range s.Hosts {
		if h.Err != "" {
			age := ""
			if !h.SampledAt.IsZero() {
				age = " (last read " + humanize.Span(s.Time.Sub(h.SampledAt)) + " ago)"
			}
			notes = append(notes, h.Name+" cannot be read"+age+": "+h.Err)
		}
		for _, limit := range h.Limits {
			if len(s.Hosts) > 1 {
				limit = h.Name + ": " + limit
			}
			notes = append(notes, limit)
		}
	}
	return notes
}

func percent(value opt.Value[int]) string { return humanize.Maybe(value, humanize.Percent) }

func mib(bytes opt.Value[int64]) string { return humanize.Maybe(bytes, humanize.MiB) }
