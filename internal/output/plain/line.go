package plain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const (
	lineWidth     = 80
	lineSeparator = " | "
)

// Line describes one moment for a status bar, the most important first. It holds only ddptop's own words and numbers,
// and nothing that a process or a host chose: tmux would act on a # in it, and a prompt on a $.
func Line(s *state.State) string {
	var parts []string
	if s.Origin == sample.FromSimulation {
		parts = append(parts, "simulated")
	}
	parts = append(parts, worstFinding(s))
	parts = append(parts, blindSpots(s)...)
	parts = append(parts, latestProgress(s)...)
	parts = append(parts, cardFigures(s)...)
	for len(parts) > 1 && len(strings.Join(parts, lineSeparator)) > lineWidth {
		parts = parts[:len(parts)-1]
	}
	return ansi.Truncate(strings.Join(parts, lineSeparator), lineWidth, "...") + "\n"
}

// worstFinding gives "! stray: job A ranks 1-7 (+1 more)".
func worstFinding(s *state.State) string {
	if len(s.Findings) == 0 {
		return "no findings"
	}
	f := s.Findings[0]
	text := f.Severity.Mark() + " " + string(f.Kind)
	if subject := subjectOf(s, f); subject != "" {
		text += ": " + subject
	}
	if len(s.Findings) > 1 {
		text += fmt.Sprintf(" (+%d more)", len(s.Findings)-1)
	}
	return text
}

func subjectOf(s *state.State, f state.Finding) string {
	const maxRanksWidth = len("ranks 10-15")
	j := s.Job(f.JobID)
	switch {
	case f.Traits.OfGPU && len(f.Where) > 0:
		return "GPU " + humanize.Maybe(f.Where[0].GPU, strconv.Itoa)
	case j == nil:
		return ""
	case j.Lone:
		return safeName(j)
	}
	var ranks []int
	for _, place := range f.Where {
		if number, known := place.Rank.Get(); known {
			ranks = append(ranks, number)
		}
	}
	named := humanize.Numbered("rank", ranks)
	switch {
	case len(ranks) == 0 || f.Traits.TellsOfEnd: // a death may name only the fullest rank, which takes a sentence
		return humanize.JobName(j)
	case len(named) > maxRanksWidth:
		return humanize.JobName(j) + ", " + humanize.Count(len(list.Distinct(ranks)), "rank")
	}
	return humanize.JobName(j) + " " + named
}

// safeName calls a lone process by its pid alone, since it chose its own name.
func safeName(j *state.Job) string {
	if j.Lone {
		return "pid " + humanize.Maybe(j.Ranks[0].PID, strconv.Itoa)
	}
	return humanize.JobName(j)
}

// latestProgress gives "job A epoch 19/90", for the viewer's latest job that prints any.
func latestProgress(s *state.State) []string {
	for i := len(s.Jobs) - 1; i >= 0; i-- {
		j := &s.Jobs[i]
		progress, _ := j.Progress.Get()
		facts := humanize.ProgressFacts(progress)
		isViewer := func(h state.Host) bool { return h.ViewerUID == 0 || j.UID == opt.Of(h.ViewerUID) }
		if j.End == nil && len(facts) > 0 && slices.ContainsFunc(s.Hosts, isViewer) {
			return []string{safeName(j) + " " + facts[0]}
		}
	}
	return nil
}

// blindSpots keeps "no findings" from passing for good news.
func blindSpots(s *state.State) []string {
	var spots []string
	lostHosts := s.LostHosts()
	if len(lostHosts) > 0 {
		spots = append(spots, humanize.Count(len(lostHosts), "host")+" unread")
	}
	lostCards := list.Filter(cardsOfAnsweringHosts(s), func(g state.GPU) bool { return g.Err != "" || g.Denied })
	if len(lostCards) > 0 {
		spots = append(spots, humanize.Count(len(lostCards), "GPU")+" unread")
	}
	if len(s.Problems) > 0 {
		spots = append(spots, "ddptop partly off")
	}
	return spots
}

func cardsOfAnsweringHosts(s *state.State) []state.GPU {
	var cards []state.GPU
	for _, h := range s.Hosts {
		if h.Err == "" {
			cards = append(cards, h.GPUs...)
		}
	}
	return cards
}

// cardFigures gives the free cards, and the mean utilisation and the memory of those that tell them.
func cardFigures(s *state.State) []string {
	cards := cardsOfAnsweringHosts(s)
	var freeCards, measuredCards, utilSum int
	var usedBytes, totalBytes int64
	for _, g := range cards {
		if s.IsFree(&g) {
			freeCards++
		}
		if percent, known := g.UtilPercent.Get(); known {
			measuredCards++
			utilSum += percent
		}
		if g.UsedBytes.Known() && g.TotalBytes.Known() {
			usedBytes += g.UsedBytes.Or(0)
			totalBytes += g.TotalBytes.Or(0)
		}
	}
	figures := []string{fmt.Sprintf("%d/%s free", freeCards, humanize.Count(len(cards), "GPU"))}
	if measuredCards > 0 {
		figures = append(figures, "util "+humanize.Percent((utilSum+measuredCards/2)/measuredCards))
	}
	if totalBytes > 0 {
		figures = append(figures, fmt.Sprintf("%.0f/%.0f GiB", float64(usedBytes)/float64(sample.GiB), float64(totalBytes)/float64(sample.GiB)))
	}
	return figures
}
