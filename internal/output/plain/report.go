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
	when := s.Time.Format(timeLayout)
	if s.Since.Before(s.Time) {
		when = s.Since.Format(timeLayout) + " to " + when
	} else if s.Time.Unix() <= 0 {
		when = "undated"
	}
	p.heading(when)
	for i := range s.Jobs {
		j := &s.Jobs[i]
		switch {
		case j.Origin == sample.FromTrainingLog:
			p.jobFromLog(j)
		case !j.Lone || j.End != nil || s.Since.Before(s.Time):
			p.jobHistory(j, asciiOnly)
		}
	}
	if !s.Since.Before(s.Time) {
		p.gpus()
		p.others()
	}
	p.paragraph()
	p.findings(s.EveryFinding(), true)
	p.notes(notes)
	return p.String()
}

// jobFromLog has no ranks to list.
func (p *page) jobFromLog(j *state.Job) {
	p.jobHeading(j)
	if j.Started.Before(j.End.At) {
		p.line("  printed from %s to %s", j.Started.Format(timeLayout), j.End.At.Format(timeLayout))
	}
	p.stoppedBy(j.End)
}

// stoppedBy says what stopped a job, such as Slurm's time limit, since a stop has no finding to tell it.
func (p *page) stoppedBy(end *state.End) {
	if by := cmp.Or(end.Evidence, end.Signal); end.Cause == state.Stopped && by != "" {
		p.line("  stopped by: %s", by)
	}
}

func (p *page) jobHistory(j *state.Job, asciiOnly bool) {
	from, to := j.Span(p.state.LastSeen(j))
	p.jobHeading(j)
	switch {
	case j.End != nil && j.End.Cause == state.UnknownCause:
		p.line("  started %s, ended %s", j.Started.Format(timeLayout), j.End.At.Format(timeLayout))
	case j.End != nil:
		p.line("  started %s, ended %s (%s)", j.Started.Format(timeLayout), j.End.At.Format(timeLayout), j.End.Cause)
		p.stoppedBy(j.End)
	case j.Started.Before(to):
		p.line("  started %s, still running at %s", j.Started.Format(timeLayout), to.Format(timeLayout))
	}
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
