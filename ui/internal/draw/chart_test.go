package draw

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// chartOf draws one rank, whose figure was the same for a minute.
func chartOf(f *figure.Figure, value int64, height int) []string {
	now := time.Date(2026, 3, 2, 6, 9, 0, 0, time.UTC)
	history := figure.NewHistory(f.Scope())
	history.Add(f, now.Add(-time.Minute), opt.Of(value))
	history.Add(f, now, opt.Of(value))
	host := state.Host{GPUs: []state.GPU{{}}}
	rank := state.Rank{GPUs: []int{0}}
	switch f.Scope() {
	case figure.OfHost:
		host.History = history
	case figure.OfGPU:
		host.GPUs[0].History = history
	case figure.OfRank:
		rank.History = history
	case figure.OfJob: // the job below has it
	}
	s := &state.State{Time: now, Hosts: []state.Host{host}, Jobs: []state.Job{{Started: now.Add(-time.Minute), History: history, Ranks: []state.Rank{rank}}}}
	j := &s.Jobs[0]
	theme := NewTheme(NoColour, true)
	lines := theme.Chart(Chart{
		Scale: ScaleOf(s, j, f.ID, time.Minute), Title: Text(Plain, f.Title), Noun: "rank", Started: j.Started,
		Traces:    []Trace{{History: history.Of(f.ID), Selected: true}},
		WithNames: true, WithTimeAxis: true, Width: 80, Rows: height - 2,
	})
	return strings.Split(ansi.Strip(strings.Join(theme.Render(lines, 80), "\n")), "\n")
}

// isRowOf reads the axis, and reports whether a value is nearer to one row than to any other.
func isRowOf(lines []string, row int, value float64) bool {
	var top, bottom float64
	last := len(lines) - 2
	_, topErr := fmt.Sscan(lines[1], &top)
	_, bottomErr := fmt.Sscan(lines[last], &bottom)
	step := (top - bottom) / float64(last-1)
	return topErr == nil && bottomErr == nil && math.Abs(top-float64(row-1)*step-value) <= step/2
}

func TestEveryFigureIsDrawnAtItsValue(t *testing.T) {
	for _, f := range slices.Concat(figure.All(figure.OfHost), figure.All(figure.OfGPU), figure.All(figure.OfRank)) {
		if f.Detail == 0 { // it has no history
			continue
		}
		lines := chartOf(f, 80*f.Unit.PerSymbol, 8)
		at := slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "*") })
		if at < 0 || !strings.HasSuffix(lines[at], "* rank 0") || !strings.Contains(lines[0], "rank 0: 80") || !isRowOf(lines, at, 80) {
			t.Errorf("no line at 80 %s:\n%s", f.Unit.Symbol, strings.Join(lines, "\n"))
		}
	}
}

func TestSecondsPerStepHaveAnAxisAtAnySpeed(t *testing.T) {
	for seconds, heading := range map[float64]string{0.004: "0.0040", 0.05: "0.050", 0.31: "0.310", 3.02: "3.02", 30: "30.0", 400: "400.0"} {
		for _, height := range []int{6, 7, 9, 13} {
			lines := chartOf(figure.Get(figure.JobStepTime), int64(seconds*1e6), height)
			at := slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "*") })
			if at < 0 || at > height/2 || !isRowOf(lines, at, seconds) || !strings.HasSuffix(lines[0], heading) {
				t.Errorf("no line at %v s in the upper half:\n%s", seconds, strings.Join(lines, "\n"))
			}
		}
	}
}

func TestAnAbsurdValueStillGivesAChart(t *testing.T) {
	for _, id := range []figure.ID{figure.RankMemory, figure.GPUUtilization, figure.GPUPower, figure.GPUTemperature, figure.JobStepTime} {
		for _, value := range []int64{-40, 0, 1, math.MaxInt64} {
			for _, height := range []int{3, 7, 32} {
				lines := chartOf(figure.Get(id), value, height)
				if len(lines) != height {
					t.Errorf("%d of %s: %d lines, want %d", value, figure.Get(id).Title, len(lines), height)
				}
			}
		}
	}
}

func TestAxisLabelsAreRound(t *testing.T) {
	power := figure.Get(figure.GPUPower)
	for _, watts := range []int64{120, 240, 330, 610} {
		for height := 6; height <= 13; height++ {
			lines := chartOf(power, watts*power.Unit.PerSymbol, height)
			for _, line := range lines[1 : height-1] {
				var label int
				if _, err := fmt.Sscan(line, &label); err == nil && label%5 != 0 {
					t.Errorf("%d W is labelled:\n%s", label, strings.Join(lines, "\n"))
				}
			}
		}
	}
}

func TestADottedSparklineShowsItsLevel(t *testing.T) {
	f := figure.Get(figure.RankUtilization)
	now := time.Date(2026, 3, 2, 6, 9, 0, 0, time.UTC)
	theme := NewTheme(NoColour, false)
	for percent, want := range map[int64]string{0: "⣀", 33: "⠤", 60: "⠒", 97: "⠉"} {
		history := figure.NewHistory(f.Scope())
		for second := -60; second <= 0; second++ {
			history.Add(f, now.Add(time.Duration(second)*time.Second), opt.Of(percent))
		}
		scale := Scale{High: 100, End: now, Window: time.Minute}
		if got := theme.DottedSparkline(history.Of(f.ID), scale, 6); !strings.Contains(got, strings.Repeat(want, 4)) {
			t.Errorf("%d%% is drawn as %q, want %s", percent, got, want)
		}
	}
}
