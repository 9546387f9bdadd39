package plain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const plotWidth = 48

// Report describes a span of time: each job with its end and its ranks' peaks, then every finding that was raised.
func Report(s *state.State, notes []string, asciiOnly bool) string {
	p := &page{state: s}
	p.heading(Period(s))
	for _, j := range ReportedJobs(s) {
		p.jobHeading(j)
		p.indented(Lifetime(s, j))
		if j.Origin != sample.FromTrainingLog { // which has no ranks to list
			p.jobHistory(j, asciiOnly)
		}
	}
	p.WriteString(Cards(s))
	p.paragraph()
	p.findings(s.EveryFinding(), true)
	p.notes(notes)
	return p.String()
}

// Period says which time a report covers.
func Period(s *state.State) string {
	switch {
	case s.Since.Before(s.Time):
		return s.Since.Format(timeLayout) + " to " + s.Time.Format(timeLayout)
	case s.Time.Unix() <= 0:
		return "undated"
	}
	return s.Time.Format(timeLayout)
}

// ReportedJobs leaves out the lone processes of a single moment, which are in Cards.
func ReportedJobs(s *state.State) []*state.Job {
	var jobs []*state.Job
	for i := range s.Jobs {
		if j := &s.Jobs[i]; !j.Lone || j.End != nil || s.Since.Before(s.Time) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// Cards has the tables of GPUs and of other processes. It is empty unless the report is of a single moment.
func Cards(s *state.State) string {
	if s.Since.Before(s.Time) {
		return ""
	}
	p := &page{state: s}
	p.gpus()
	p.others()
	return p.String()
}

// Lifetime says when a job ran. It adds what stopped it, such as Slurm's time limit, since a stop has no finding to tell it.
func Lifetime(s *state.State, j *state.Job) []string {
	lastSeen := s.LastSeen(j)
	from, to := j.Started.Format(timeLayout), lastSeen.Format(timeLayout)
	var lines []string
	switch {
	case j.Origin == sample.FromTrainingLog:
		if j.Started.Before(lastSeen) {
			lines = append(lines, "printed from "+from+" to "+to)
		}
	case j.End != nil && j.End.Cause == state.UnknownCause:
		lines = append(lines, "started "+from+", ended "+to)
	case j.End != nil:
		lines = append(lines, fmt.Sprintf("started %s, ended %s (%s)", from, to, j.End.Cause))
	case j.Started.Before(lastSeen):
		lines = append(lines, "started "+from+", still running at "+to)
	}
	if j.End != nil && j.End.Cause == state.Stopped {
		if by := cmp.Or(j.End.Evidence, j.End.Signal); by != "" {
			lines = append(lines, "stopped by: "+by)
		}
	}
	return lines
}

func (p *page) jobHistory(j *state.Job, asciiOnly bool) {
	from, to := j.Span(p.state.LastSeen(j))
	if !from.Before(to) {
		p.ranks(j, state.NotesOf(p.state.Findings))
		p.energy(j, to)
		return
	}
	topMiB := 1
	for _, r := range j.Ranks {
		topMiB = max(topMiB, int(max(r.CeilingBytes.Or(0), r.PeakBytes.Or(0))/sample.MiB))
	}
	topBytes := int64(topMiB) * sample.MiB
	plotHeading := fmt.Sprintf("<%s, 0 to %s", strings.ToUpper(humanize.Span(to.Sub(from))), humanize.Size(topBytes))
	t := p.rankTable("PEAK MiB", "STRAY", "MEAN UTIL", plotHeading)
	step := to.Add(time.Second).Sub(from) / plotWidth
	for i := range j.Ranks {
		r := &j.Ranks[i]
		columns := r.History.Of(figure.RankMemory).Columns(from, step, plotWidth)
		p.addRank(t, r, mib(r.PeakBytes), mib(r.PeakStrayBytes), percent(r.MeanUtilPercent), humanize.Sparkline(columns, 0, topBytes, asciiOnly))
	}
	t.write(p, "  ")
	p.energy(j, to)
	p.epochs(j.Epochs, asciiOnly)
}
