// Package page writes a State as one HTML page with plots, which has no script and fetches nothing.
package page

import (
	"bytes"
	"cmp"
	_ "embed" // for the template and its style
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
)

const (
	maxPageBytes = 2_000_000
	maxTextBytes = 2000
	// opening is how page.html begins.
	opening = "<!doctype html>\n<html lang=\"en-GB\" class=\"ddptop\">"
)

// budget is how much a page shows. rows bounds each list: jobs, findings, notes, and a job's ranks and stack lines.
type budget struct{ plottedJobs, rows int }

// Render describes a span of time, as plain.Report does. What does not fit 2 MB is left out, and the page says so.
func Render(s *state.State, notes []string) ([]byte, error) {
	// It is parsed here, so that the other commands never pay for it.
	page, err := template.New("page").Funcs(template.FuncMap{"text": text}).Parse(layout + `{{define "style"}}` + style + `{{end}}`)
	if err != nil {
		return nil, err
	}
	for _, b := range []budget{{8, 256}, {4, 256}, {2, 128}, {1, 64}, {1, 16}} {
		content, err := execute(page, documentOf(s, notes, b))
		if err != nil || len(content) < maxPageBytes {
			return content, err
		}
	}
	return execute(page, documentOf(s, notes, budget{0, 4}))
}

func execute(page *template.Template, d document) ([]byte, error) {
	var out bytes.Buffer
	err := page.Execute(&out, d)
	return out.Bytes(), err
}

// IsPage reports whether content begins as Render's pages do.
func IsPage(content io.Reader) bool {
	start := make([]byte, len(opening))
	_, err := io.ReadFull(content, start)
	return err == nil && string(start) == opening
}

// text is for words from outside. The template escapes them, but would let a direction override through.
func text(words string) string { return sanitize.Clip(sanitize.Clean(words), maxTextBytes) }

// capped is the start of a list, and a sentence on the rest.
type capped[T any] struct {
	Items   []T
	LeftOut string
}

func capList[T any](items []T, limit int, noun string) capped[T] {
	if len(items) <= limit {
		return capped[T]{Items: items}
	}
	return capped[T]{items[:limit], fmt.Sprintf("This page leaves out %s.", humanize.Count(len(items)-limit, "more "+noun))}
}

type document struct {
	Heading []string
	Lead    lead
	// Jobs are in order of interest.
	Jobs     capped[job]
	Findings capped[finding]
	// Unplotted says which jobs have no plots for want of room.
	Unplotted string
	// Machines has the plots of the hosts, where no job has any. Cards is for a single moment.
	Machines plots
	Cards    capped[string]
	Notes    capped[string]
	HasPlots bool
}

// lead is what the page opens with: how the job of most interest ended, or how it stands.
type lead struct {
	Headline, Title, Evidence string
	Facts                     []string
}

type finding struct {
	state.Finding
	Sentence string
	// Job is named only where there are several. Anchor is empty if the page leaves it out.
	Job, Anchor string
}

func documentOf(s *state.State, notes []string, b budget) document {
	findings := s.EveryFinding()
	byJob := map[string][]state.Finding{}
	for _, f := range findings {
		byJob[f.JobID] = append(byJob[f.JobID], f)
	}
	jobs := capList(byInterest(plain.ReportedJobs(s), byJob), b.rows, "job")
	d := document{
		Heading: list.Filter(plain.Heading(s, period(s), "×"), isSaid),
		Lead:    lead{Headline: "No job to report"},
		Jobs:    capped[job]{LeftOut: jobs.LeftOut},
		Notes:   capList(plain.Notes(s, notes), b.rows, "note"),
	}
	if cards := strings.Trim(plain.Cards(s), "\n"); cards != "" {
		d.Cards = capList(strings.Split(cards, "\n"), b.rows, "line")
	}
	if len(jobs.Items) > 0 {
		d.Lead = leadOf(s, jobs.Items[0], byJob[jobs.Items[0].ID])
	}
	d.addJobs(s, jobs.Items, byJob, b)
	if !d.HasPlots && b.plottedJobs > 0 {
		d.Machines = machinePlots(s)
		d.HasPlots = d.Machines.Any()
	}
	d.addFindings(s, capList(findings, b.rows, "finding"))
	return d
}

func isSaid(words string) bool { return words != "" }

// period names the time zone, since the reader may be in another. A log seldom says which zone it was written in.
func period(s *state.State) string {
	isRecorded := s.Origin == sample.FromDriver || s.Origin == sample.FromSimulation
	if !isRecorded || s.Time.Unix() <= 0 {
		return plain.Period(s)
	}
	return plain.Period(s) + s.Time.Format(" MST")
}

// byInterest puts failures first, then jobs with warnings, then jobs before lone processes, and the latest first.
func byInterest(jobs []*state.Job, findings map[string][]state.Finding) []*state.Job {
	interest := func(j *state.Job) int {
		worst := worstOf(findings[j.ID])
		switch {
		case hasFailed(j):
			return 4
		case worst > state.Info:
			return 1 + int(worst)
		case !j.Lone:
			return 1
		}
		return 0
	}
	slices.Reverse(jobs)
	slices.SortStableFunc(jobs, func(a, b *state.Job) int { return cmp.Compare(interest(b), interest(a)) })
	return jobs
}

func hasFailed(j *state.Job) bool { return j.End != nil && j.End.Cause.Failed() }

// worstOf takes findings with the worst first.
func worstOf(findings []state.Finding) state.Severity {
	if len(findings) == 0 {
		return state.Info
	}
	return findings[0].Severity
}

func leadOf(s *state.State, j *state.Job, findings []state.Finding) lead {
	l := lead{Headline: strings.TrimSpace(plain.JobName(j)), Title: j.Title}
	status := humanize.JobStatus(j, s.LastSeen(j))
	switch {
	case j.End != nil && j.End.Cause != state.UnknownCause:
		l.Headline += " " + status
	case status != "":
		l.Headline += ": " + status
	}
	warnings := list.Filter(findings, func(f state.Finding) bool { return f.Severity > state.Info })
	critical := list.Filter(findings, func(f state.Finding) bool { return f.Severity == state.Critical })
	switch {
	case hasFailed(j):
	case len(critical) > 0:
		l.Headline += ", with " + humanize.Count(len(critical), "critical finding")
	case len(warnings) > 0:
		l.Headline += ", with " + humanize.Count(len(warnings), "warning")
	}
	l.Facts = []string{humanize.JobSize(j), humanize.Position(j.Position())}
	if end := j.End; end != nil {
		if !hasFailed(j) { // a failure's finding quotes it
			l.Evidence = end.Evidence
		}
		l.Facts = []string{humanize.JobSize(j), humanize.Position(end.Position), end.Signal}
		if code := end.ExitCode.Or(0); code != 0 {
			l.Facts = append(l.Facts, fmt.Sprintf("exit code %d", code))
		}
		if site, known := end.Site.Get(); known {
			l.Facts = append(l.Facts, humanize.SiteIn(site))
		}
	}
	l.Facts = list.Filter(l.Facts, isSaid)
	return l
}

func (d *document) addJobs(s *state.State, jobs []*state.Job, findings map[string][]state.Finding, b budget) {
	plotted, unplotted := 0, 0
	for i, j := range jobs {
		part := jobOf(s, j, findings[j.ID], b.rows)
		part.Anchor = fmt.Sprintf("job-%d", i+1)
		switch {
		case !hasHistory(s, j):
		case plotted < b.plottedJobs:
			part.Plots = jobPlots(s, j, findings[j.ID])
			plotted++
		default:
			part.Folded = true
			unplotted++
		}
		d.Jobs.Items = append(d.Jobs.Items, part)
	}
	d.HasPlots = plotted > 0
	if unplotted > 0 {
		d.Unplotted = fmt.Sprintf("This page leaves out the plots of %s.", humanize.Count(unplotted, "job"))
	}
}

func (d *document) addFindings(s *state.State, findings capped[state.Finding]) {
	d.Findings.LeftOut = findings.LeftOut
	for _, f := range findings.Items {
		shown := finding{Finding: f, Sentence: plain.Summary(s, f, true)}
		if j := s.Job(f.JobID); j != nil && len(d.Jobs.Items) > 1 {
			shown.Job = plain.JobName(j)
		}
		if at := slices.IndexFunc(d.Jobs.Items, func(j job) bool { return j.ID == f.JobID }); at >= 0 {
			shown.Anchor = d.Jobs.Items[at].Anchor
		}
		d.Findings.Items = append(d.Findings.Items, shown)
	}
}
