package page

import (
	"bytes"
	"fmt"
	"html"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/demo"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

const week = 7 * day

func render(t *testing.T, s *state.State, notes ...string) string {
	t.Helper()
	content, err := Render(s, notes)
	if err != nil {
		t.Fatal(err)
	}
	if !IsPage(bytes.NewReader(content)) || len(content) >= 2_000_000 {
		t.Fatalf("%d bytes that begin %.60q", len(content), content)
	}
	if broken := regexp.MustCompile(`NaN|Inf\b|ZgotmplZ`).Find(content); broken != nil {
		t.Errorf("the page holds %s", broken)
	}
	return string(content)
}

func expectInOrder(t *testing.T, page string, parts ...string) {
	t.Helper()
	rest := html.UnescapeString(page)
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing, or out of order in %q", part, parts)
		}
		rest = after
	}
}

func scene(t *testing.T, name string) *state.State {
	t.Helper()
	found, err := demo.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	tracker := ddp.NewHistoryTracker()
	found.Open(start).History(func(look ...sample.Sample) { tracker.Observe(look...) })
	return tracker.State()
}

// noisyHistory has a week in which every figure jumps about, which makes the longest paths.
func noisyHistory(scope figure.Scope, seed int) figure.History {
	noise := rand.New(rand.NewPCG(uint64(seed), 0))
	history := figure.NewHistory(scope)
	for age := time.Duration(0); age <= week; age += 10 * time.Minute {
		for _, f := range figure.All(scope) {
			history.Add(f, start.Add(age), opt.Of(noise.Int64N(100*f.Unit.PerSymbol)))
		}
	}
	return history
}

func noisyWeek(jobs, ranks int) *state.State {
	const perHost = 8
	s := &state.State{Since: start, Time: start.Add(week)}
	j := state.Job{Phase: state.Running, Started: start, Title: "train.py", History: noisyHistory(figure.OfJob, 0)}
	for i := range ranks {
		if i%perHost == 0 {
			host := sample.Host{Name: "node" + strconv.Itoa(i/perHost)}
			s.Hosts = append(s.Hosts, state.Host{Host: host, SampledAt: s.Time, History: noisyHistory(figure.OfHost, i)})
		}
		h := &s.Hosts[i/perHost]
		h.GPUs = append(h.GPUs, state.GPU{GPU: sample.GPU{Index: i % perHost}, Host: h.Name, History: noisyHistory(figure.OfGPU, i)})
		j.Ranks = append(j.Ranks, state.Rank{Host: h.Name, Number: i, GPUs: []int{i % perHost}, History: noisyHistory(figure.OfRank, i)})
	}
	for i := range jobs {
		j.ID = fmt.Sprintf("%08x", i)
		j.Label = "J" + strconv.Itoa(i)
		s.Jobs = append(s.Jobs, j)
	}
	return s
}

func TestPagesTellTheirStories(t *testing.T) {
	for name, parts := range map[string][]string{
		"late-oom": {
			"UTC", "(simulated)", "<h1>Job A ran out of GPU memory after", "epoch 156, step 42", "model.py:41", "job_died", "expandable_segments",
			"energy", "Peak MiB", "GPU memory", ">e100<", "card size 23.7 GiB", "Events", "Power", "power limit", "by epoch",
		},
		"hang":      {"with 1 warning</h1>", "stall", "Stacks", "rank 2", "dataset.py:22 in read_clip", "ranks 0-1, 3"},
		"rerun":     {"than last run", "previous run, fullest rank", "Beside the previous run"},
		"host-leak": {"host_memory", "RAM in use", "RAM limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectInOrder(t, render(t, scene(t, name)), parts...)
		})
	}
}

func TestEveryFigureWithHistoryIsDrawn(t *testing.T) {
	page := render(t, noisyWeek(1, 2))
	for scope, noun := range nouns {
		for _, f := range figure.All(scope) {
			isLimit := f.ID == figure.RankRAMLimit || f.ID == figure.RankShmSize
			if f.Detail > 0 && !isLimit {
				expectInOrder(t, page, f.Title+" of each "+noun+" over time")
			}
		}
	}
	expectInOrder(t, page, "RAM in use", "RAM limit", "Used /dev/shm", "its size")
}

func TestAPageStaysSmallAndSaysWhatItLeavesOut(t *testing.T) {
	expectInOrder(t, render(t, noisyWeek(1, 8)), "rank 7", "GPU 7")
	expectInOrder(t, render(t, noisyWeek(1, 128)), "The other ranks (112)", "126 other ranks", "other GPUs", "other hosts")

	s := noisyWeek(600, 2)
	s.Jobs[3].End = &state.End{At: s.Time, Verdict: state.Verdict{Cause: state.Exception}}
	expectInOrder(t, render(t, s), "<h1>Job J3 crashed", "GPU memory of each rank", "leaves out the plots of", "more jobs.", "--job ID")

	s = noisyWeek(40, 1)
	long := strings.Repeat("<", 10_000)
	for i := range s.Jobs {
		s.Jobs[i].Title = long
		s.Findings = append(s.Findings, state.Finding{Summary: long, Advice: []string{long, long, long, long}})
		s.Events = append(s.Events, state.Event{At: start, JobID: s.Jobs[len(s.Jobs)-1].ID, Text: long})
	}
	expectInOrder(t, render(t, s), "more findings.", "leaves out 14 more events.")
}

func TestNamesStayText(t *testing.T) {
	const hostile = `"'></title></style></svg><marquee onstart=x>{{.}}` + "\u202e\x1b\xff"
	s := noisyWeek(2, 9)
	frame := sample.Frame{File: hostile, Function: hostile}
	site := opt.Of(state.Site{Frame: frame})
	s.Hosts[0].Name = hostile
	s.Hosts[0].GPUs[0].Name = hostile
	s.Hosts[0].Limits = []string{hostile}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		for _, name := range []*string{&j.ID, &j.Label, &j.Title, &j.User, &j.Container, &j.SlurmJob, &j.Launcher} {
			*name = hostile
		}
		j.End = &state.End{At: s.Time, Verdict: state.Verdict{Cause: state.Stopped, Evidence: hostile, Signal: hostile, Site: site}}
		j.Previous = &state.Run{ID: hostile, Title: hostile}
		j.Ranks[0].Host = hostile
		j.Ranks[0].LastSite = site.Pointer()
		j.Ranks[0].LastWhereabouts = &state.Whereabouts{Reads: state.Reads{{Frames: []sample.Frame{frame}}}}
	}
	s.Findings = []state.Finding{{
		Kind: hostile, Severity: state.Warning, JobID: hostile, Summary: hostile, Advice: []string{hostile},
		Where: []state.Place{{Host: hostile, Rank: opt.Of(0), GPU: opt.Of(0)}},
	}}
	s.Events = []state.Event{{At: start, JobID: hostile, Text: hostile}}
	moment := *s
	moment.Since = moment.Time
	for _, page := range []string{render(t, s, hostile), render(t, &moment)} {
		for _, active := range []string{"<marquee", "<script", "\u202e", "\x1b", "\xff", "src=", "url(", "@import", `href="h`} {
			if strings.Contains(page, active) {
				t.Errorf("the page holds %q", active)
			}
		}
		expectInOrder(t, page, "default-src 'none'", `<marquee onstart=x>{{.}}\u202e\x1b?`)
	}
}

func TestAThinnedLineKeepsItsPeakAndItsGap(t *testing.T) {
	f := figure.Get(figure.RankMemory)
	history := figure.NewHistory(figure.OfRank)
	add := func(age time.Duration, gib int64) { history.Add(f, start.Add(age), opt.Of(gib*sample.GiB)) }
	add(0, 10)
	add(day, 50)
	add(day+time.Second, 10)
	add(2*day, 10)
	history.Break()
	add(5*day, 20)
	add(week, 40)
	line := plotOf(newTimeline(start, start.Add(week)), f, []subject{{history: history}}, nil).Lines[0]

	var ends, heights []int
	for _, stretch := range strings.Split(line.Path, "M")[1:] {
		numbers := regexp.MustCompile(`-?\d+`).FindAllString(stretch, -1)
		var at point
		for pair := range slices.Chunk(numbers, 2) {
			across, _ := strconv.Atoi(pair[0])
			down, _ := strconv.Atoi(pair[1])
			at = point{at.x + across, at.y + down}
			heights = append(heights, 50*(pathHeight-at.y)/pathHeight)
		}
		first, _ := strconv.Atoi(numbers[0])
		ends = append(ends, first, at.x)
	}
	if want := []int{0, 230, 570, 800}; !slices.Equal(ends, want) {
		t.Errorf("the stretches run over %v, want %v", ends, want)
	}
	if got, want := slices.Compact(heights), []int{10, 50, 10, 20, 40}; !slices.Equal(got, want) || line.Range != "10.0–50.0" {
		t.Errorf("the line passes %v GiB, want %v; its range is %s", got, want, line.Range)
	}
}

func TestWithNoJobTheGPUsArePlotted(t *testing.T) {
	expectInOrder(t, render(t, noisyWeek(0, 2)), "No job to report", "No findings.", "Used memory of each GPU")
	expectInOrder(t, render(t, &state.State{}), "undated", "No job to report")
}

func TestAFaultOfItsCardIsAmongAJobsEvents(t *testing.T) {
	s := noisyWeek(1, 2)
	for _, gpu := range []int{1, 5} {
		key := "fault of GPU " + strconv.Itoa(gpu)
		s.Findings = append(s.Findings, state.Finding{Key: key, Traits: state.Traits{OfGPU: true}, Where: []state.Place{{Host: "node0", GPU: opt.Of(gpu)}}})
		s.Events = append(s.Events, state.Event{At: start.Add(day), FindingKey: key})
	}
	if events := eventsOf(s, &s.Jobs[0]); len(events) != 1 || events[0].FindingKey != "fault of GPU 1" {
		t.Errorf("got %v", events)
	}
}

func TestAnUnchangedFigureStaysInItsGroup(t *testing.T) {
	s := noisyWeek(1, 1)
	level := figure.NewHistory(figure.OfGPU)
	level.Add(figure.Get(figure.GPUPower), start, opt.Of[int64](70_000))
	s.Hosts[0].GPUs[0].History = level
	expectInOrder(t, render(t, s), "By GPU", "Unchanged throughout: Power", "By host")
}
