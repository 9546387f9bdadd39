package page

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// job is one job's part of the page.
type job struct {
	ID, Anchor          string
	Name, Title, Status string
	Worst               state.Severity
	// Folded marks one whose plots were left out. It opens on a click.
	Folded   bool
	Facts    []string
	Ranks    capped[rank]
	HasHosts bool
	HasSites bool
	// HasGuesses is true if a rank's number is a guess.
	HasGuesses bool
	// UtilHeading says whether utilisation is a mean or of one moment.
	UtilHeading string
	Plots       plots
	Stacks      capped[stackLine]
	Epochs      []epochCell
	Previous    []comparison
}

type rank struct {
	Number, Host, GPUs, PID string
	Peak, Stray, Util, Site string
	// PeakPercent is the length of its bar, on a scale that the job's ranks share.
	PeakPercent int64
	// Kinds are those of the warnings that name it, and Worst is the gravest of them.
	Kinds string
	Worst state.Severity
}

type stackLine struct{ Class, Text string }

type epochCell struct{ Name, Peak string }

type comparison struct{ Name, Now, Before string }

// EpochsHeading is for the template.
func (job) EpochsHeading() string { return plain.EpochsHeading }

func hasHistory(s *state.State, j *state.Job) bool {
	from, to := j.Span(s.LastSeen(j))
	return from.Before(to)
}

// jobOf leaves the plots to its caller. findings are the job's own, the worst first.
func jobOf(s *state.State, j *state.Job, findings []state.Finding, maxRows int) job {
	lastSeen := s.LastSeen(j)
	facts := slices.Concat(plain.JobFacts(s, j), plain.Lifetime(s, j), []string{plain.Energy(j, lastSeen)})
	part := job{
		ID: j.ID, Name: plain.JobName(j), Title: j.Title, Status: humanize.JobStatus(j, lastSeen), Worst: worstOf(findings),
		Facts:    list.Filter(facts, isSaid),
		HasHosts: len(s.Hosts) > 1,
		Stacks:   capList(stackLines(s, j), maxRows, "line"),
		Previous: besidePrevious(s, j),
	}
	if j.Origin == sample.FromTrainingLog { // which has no ranks and no memory
		return part
	}
	part.addRanks(s, j, findings, maxRows)
	for _, r := range plain.EpochRanges(j.Epochs) {
		part.Epochs = append(part.Epochs, epochCell{r.Name(), humanize.Maybe(r.PeakBytes, humanize.MiB)})
	}
	return part
}

func (part *job) addRanks(s *state.State, j *state.Job, findings []state.Finding, maxRows int) {
	topBytes := max(j.PeakBytes().Or(0), 1)
	for i := range j.Ranks {
		topBytes = max(topBytes, j.Ranks[i].CeilingBytes.Or(0))
	}
	isSpan := hasHistory(s, j)
	part.UtilHeading = "Util"
	if isSpan {
		part.UtilHeading = "Mean util"
	}
	var rows []rank
	for i := range j.Ranks {
		r := &j.Ranks[i]
		util := r.UtilPercent
		if isSpan {
			util = r.MeanUtilPercent
		}
		row := rank{
			Number: humanize.RankNumber(r), Host: r.Host, GPUs: humanize.GPUList(r.GPUs), PID: humanize.RankPID(r),
			Peak: humanize.Maybe(r.PeakBytes, humanize.MiB), Stray: humanize.Maybe(r.PeakStrayBytes, humanize.MiB),
			Util: humanize.Maybe(util, humanize.Percent), Site: humanize.Maybe(opt.FromPointer(r.LastSite), humanize.Site),
			PeakPercent: int64(100 * float64(r.PeakBytes.Or(0)) / float64(topBytes)),
		}
		warnings := warningsOf(findings, r)
		kinds := list.Map(warnings, func(f state.Finding) string { return string(f.Kind) })
		row.Kinds = strings.Join(slices.Compact(kinds), ", ")
		row.Worst = worstOf(warnings)
		part.HasSites = part.HasSites || r.LastSite != nil
		part.HasGuesses = part.HasGuesses || r.Inferred
		rows = append(rows, row)
	}
	if len(rows) > maxUnfoldedRanks { // those to look at come first, so that they are neither folded nor left out
		slices.SortStableFunc(rows, func(a, b rank) int { return cmp.Compare(b.Worst, a.Worst) })
	}
	part.Ranks = capList(rows, maxRows, "rank")
}

const maxUnfoldedRanks = 16

// rankTable is some rows of a job's ranks.
type rankTable struct {
	Job  job
	Rows []rank
}

// FirstRanks are always in sight.
func (part job) FirstRanks() rankTable {
	return rankTable{part, part.Ranks.Items[:min(len(part.Ranks.Items), maxUnfoldedRanks)]}
}

// OtherRanks open on a click.
func (part job) OtherRanks() rankTable {
	return rankTable{part, part.Ranks.Items[len(part.FirstRanks().Rows):]}
}

// warningsOf returns those of a job's findings that name a rank, and are more than info.
func warningsOf(findings []state.Finding, r *state.Rank) []state.Finding {
	return list.Filter(findings, func(f state.Finding) bool {
		return f.Severity > state.Info && slices.ContainsFunc(f.Where, func(p state.Place) bool { return p.Rank == opt.Of(r.Number) })
	})
}

// stackLines has no lines of source, which history never holds.
func stackLines(s *state.State, j *state.Job) []stackLine {
	stacks := s.StacksOf(j)
	if len(stacks.Groups) == 0 {
		return nil
	}
	classes := map[humanize.StackLineKind]string{
		humanize.StackNote: "remark", humanize.StackHeading: "group", humanize.StackAside: "aside",
		humanize.StackCaller: "caller", humanize.StackSite: "site",
	}
	return list.Map(humanize.StackLines(s, j, stacks, nil), func(line humanize.StackLine) stackLine {
		return stackLine{classes[line.Kind], line.Text}
	})
}

func besidePrevious(s *state.State, j *state.Job) []comparison {
	run := j.Previous
	if run == nil {
		return nil
	}
	const minute = "2006-01-02 15:04"
	progress, _ := j.Progress.Get()
	return []comparison{
		{"Command", j.Title, run.Title},
		{"Id", j.ID, run.ID},
		{"Started", j.Started.Format(minute), run.Started.In(j.Started.Location()).Format(minute)},
		{"Ran for", humanize.Span(s.LastSeen(j).Sub(j.Started)), humanize.Span(run.Ended.Sub(run.Started))},
		{"Ranks", strconv.Itoa(j.Size()), strconv.Itoa(run.Size)},
		{"Peak", humanize.Maybe(j.PeakBytes(), humanize.Size), humanize.Size(run.PeakBytes)},
		{"Strays", humanize.Maybe(j.PeakStrayBytes, humanize.Size), humanize.Maybe(run.StrayBytes, humanize.Size)},
		{"Speed", humanize.Maybe(progress.UsualSecondsPerStep, humanize.Rate), humanize.Maybe(run.SecondsPerStep, humanize.Rate)},
	}
}
