package plain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const maxClosingFindings = 3

// Ending is a job that has ended, and a State with its findings alone.
type Ending struct {
	Job   state.Job
	State *state.State
}

// Closing is the few lines that follow a job's own output: how it ended, its peaks, its warnings and the last run.
// terminalWidth is 0 where there is no terminal.
func Closing(endings []Ending, terminalWidth int) string {
	const minWidth = 20
	if terminalWidth < minWidth || terminalWidth > pageWidth {
		terminalWidth = 0
	}
	var text strings.Builder
	for _, ending := range endings {
		p := &page{state: ending.State, width: terminalWidth}
		p.closing(&ending.Job)
		text.WriteString(p.String())
	}
	return text.String()
}

func (p *page) closing(j *state.Job) {
	heading := closingName(j) + " " + humanize.JobStatus(j, j.End.At)
	if j.End.Signal != "" {
		heading += " (" + j.End.Signal + ")"
	} else if j.End.ExitCode.Or(0) != 0 {
		heading += fmt.Sprintf(" (exit code %d)", j.End.ExitCode.Or(0))
	}
	p.wrapped("ddptop: ", heading+".")
	if j.Phase != state.Ended && slices.ContainsFunc(j.Ranks, func(r state.Rank) bool { return !r.Gone }) {
		p.line("   Some of its ranks were still running.")
	}
	for _, sentence := range []string{peaks(j), humanize.AgainstPrevious(j, j.End.At)} {
		if sentence != "" {
			p.wrapped("   ", humanize.Capital(sentence)+".")
		}
	}
	warnings := list.Filter(p.state.EveryFinding(), func(f state.Finding) bool { return f.Severity > state.Info })
	slices.SortStableFunc(warnings, func(a, b state.Finding) int { return int(b.Severity) - int(a.Severity) })
	for _, f := range warnings[:min(len(warnings), maxClosingFindings)] {
		p.wrapped(fmt.Sprintf("%-3s", f.Severity.Mark()), string(f.Kind)+": "+f.Summary)
	}
	if len(warnings) > maxClosingFindings {
		p.line("   And %d more.", len(warnings)-maxClosingFindings)
	}
	if len(warnings) > 0 {
		p.line("   Advice and history: ddptop report --job %s", j.ID)
	}
}

// closingName does without the job's letter, which no screen has shown.
func closingName(j *state.Job) string {
	name := cmp.Or(humanize.First(j.Title), "the job")
	if size := humanize.JobSize(j); size != "" {
		name += " (" + size + ")"
	}
	return name
}

func peaks(j *state.Job) string {
	measured := list.Filter(j.Ranks, func(r state.Rank) bool { return r.PeakBytes.Known() })
	if len(measured) == 0 {
		return ""
	}
	byPeak := func(a, b state.Rank) int { return cmp.Compare(a.PeakBytes.Or(0), b.PeakBytes.Or(0)) }
	fullest := slices.MaxFunc(measured, byPeak)
	high := humanize.Size(fullest.PeakBytes.Or(0))
	low := humanize.Size(slices.MinFunc(measured, byPeak).PeakBytes.Or(0))
	text := "GPU memory peaked at " + high
	switch {
	case low != high:
		text += " on rank " + humanize.RankNumber(&fullest) + ", and at " + low + " on the lightest"
	case len(measured) > 1:
		text += " a rank"
	}
	return text
}
