package ui

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/exp/golden"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/demo"
	"github.com/ddptop/ddptop/internal/source/sim"
)

var opening = time.Date(2026, 3, 2, 6, 9, 0, 0, time.UTC)

// everyKey has one key for each action.
var everyKey = strings.Fields("up down pgup pgdown home end tab shift+tab enter e t l esc left right [ ] + - 0 c p s d x y space m / ? q ctrl+z")

func played(t testing.TB, name string) *state.State {
	t.Helper()
	scene, err := demo.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	tracker := ddp.NewTracker()
	show := scene.Open(opening)
	show.History(tracker.Observe)
	tracker.Observe(show.Look(opening)...)
	return tracker.State()
}

func look(n *sim.Node) *state.State {
	tracker := ddp.NewTracker()
	tracker.Observe(n.Sample())
	return tracker.State()
}

// leakingNode has one job whose ranks each have a GPU, and a context on the first.
func leakingNode(ranks int, script string) (*sim.Node, sim.Job) {
	n := sim.NewNode("node7", opening, ranks, sim.H100())
	job := n.Torchrun(sim.Launch{Script: script, Ranks: ranks})
	for rank, pid := range job.Ranks {
		n.Hold(pid, 0, 520)
		n.Hold(pid, rank, 41000)
	}
	return n, job
}

func viewOf(options Options, width, height int, keys ...string) *model {
	if options.Next == nil {
		options.Next = func() Update { return Update{} }
	}
	m := newModel(options, colorprofile.ANSI256)
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	m.typeKeys(keys...)
	return m
}

// typeKeys takes keys by their names, and carries out what each starts.
func (m *model) typeKeys(keys ...string) {
	for _, key := range keys {
		_, command := m.Update(tea.KeyPressMsg{Text: key})
		if command != nil {
			m.Update(command())
		}
	}
}

func (m *model) frame() string { return strings.Join(m.lines(), "\n") }

func (m *model) screen() string { return ansi.Strip(m.frame()) }

func wantOnScreen(t *testing.T, m *model, phrases ...string) {
	t.Helper()
	screen := m.screen()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(screen), " "), phrase) {
			t.Errorf("at %dx%d the screen lacks %q:\n%s", m.width, m.height, phrase, screen)
		}
	}
}

// withoutSMClocks makes a State like those of a recording or a host that has none.
func withoutSMClocks(s *state.State) *state.State {
	for _, h := range s.Hosts {
		for i := range h.GPUs {
			h.GPUs[i].SMClockMHz = opt.Value[int]{}
		}
	}
	return s
}

func TestDetailsHaveTheSMClockOnlyIfItIsKnown(t *testing.T) {
	n, _ := leakingNode(1, "train.py")
	s := look(n)
	s.Hosts[0].GPUs[0].SMClockMHz = opt.Of(1755)
	wantOnScreen(t, viewOf(Options{First: s}, 120, 40, "enter"), "SM clock 1755 MHz")
	unknown := viewOf(Options{First: withoutSMClocks(look(n))}, 120, 40, "enter").screen()
	if strings.Contains(unknown, "SM clock") {
		t.Errorf("an unknown clock is shown:\n%s", unknown)
	}
}

func TestAFailedPartIsOneQuietLine(t *testing.T) {
	s := played(t, "healthy")
	s.Problems = []string{"Recording is off.", "Alerts are off."}
	m := viewOf(Options{First: s}, 80, 24)
	wantOnScreen(t, m, "i Recording is off. ? for more")
	if strings.Contains(m.screen(), "Alerts") {
		t.Errorf("the second problem has a line too:\n%s", m.screen())
	}
	m.typeKeys("?")
	wantOnScreen(t, m, "Recording is off. Alerts are off.")
}

func TestGoldenScreens(t *testing.T) {
	for _, c := range []struct {
		name, scene   string
		width, height int
		ascii         bool
		keys          []string
	}{
		{"120x40", "overview", 120, 40, false, nil},
		{"80x24", "overview", 80, 24, false, nil},
		{"100x12", "overview", 100, 12, false, nil},
		{"45x30", "overview", 45, 30, false, nil},
		{"ascii", "overview", 80, 24, true, nil},
		{"details", "overview", 100, 50, false, []string{"enter"}},
		{"help", "overview", 80, 32, false, []string{"?"}},
		{"forecast", "leak", 80, 24, false, nil},
		{"log", "late-oom", 80, 24, false, []string{"l"}},
		{"dead", "late-oom", 80, 24, false, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := viewOf(Options{First: withoutSMClocks(played(t, c.scene)), ASCII: c.ascii}, c.width, c.height, c.keys...)
			golden.RequireEqual(t, m.screen()+"\n")
		})
	}
}

func TestEachSceneAnswersItsQuestionAt80x24(t *testing.T) {
	for scene, phrases := range map[string][]string{
		"healthy":   {"8 ranks", "96%", "simulated"},
		"strays":    {"ranks 1-7", "loader workers", "the launcher", "monotonic_align/__init__.py:4", "as it is imported"},
		"straggler": {"rank 1 holds up the others", "augment.py:57", "SLOW 48%"},
		"starved":   {"waiting for data", "dataset.py:31", "num_workers", "STARVED 6"},
		"imbalance": {"rank 1 holds 2.2 GiB", "model.py:84", "set_epoch"},
		"full-card": {"10 MiB free", "283 MiB", "CUDNN_STATUS_EXECUTION_FAILED"},
		"late-oom":  {"ran out of GPU memory", "rank 2", "steadily", "It asked for 1.3 GiB", "MEMORY, 12 H"},
		"leak":      {"400 MiB an epoch", "full near epoch", ".item()", "forecast"},
		"two-gpus":  {"7.2 GiB (19%)", "+11.6 and +18.8 GiB", "copy of the gradients", "cannot be explained"},
		"hang":      {"stalled", "rank 2 is at dataset.py:22"},
		"orphans":   {"lost its launcher", "GPUs 0-5"},
	} {
		wantOnScreen(t, viewOf(Options{First: played(t, scene)}, 80, 24), phrases...)
	}
}

func TestEveryRankIsVisibleInEveryPane(t *testing.T) {
	n, job := leakingNode(8, "train.py")
	phrases := []string{"stray"}
	for _, pid := range job.Ranks {
		phrases = append(phrases, strconv.Itoa(pid))
	}
	for _, size := range [][2]int{{200, 60}, {120, 40}, {80, 24}, {100, 12}, {45, 30}} {
		wantOnScreen(t, viewOf(Options{First: look(n)}, size[0], size[1]), phrases...)
	}
}

func TestWhatCannotBeSeenIsNotCalledFree(t *testing.T) {
	n := sim.NewNode("node7", opening, 3, sim.H100())
	n.Hold(999999, 0, 900)
	n.Work(1, 97, 600)
	s := look(n)
	s.Hosts[0].GPUs[1].UsedBytes = opt.Of(100 * sample.MiB)
	m := viewOf(Options{First: s}, 120, 40)
	wantOnScreen(t, m, "not visible from here")
	wantOnScreen(t, m, "free: GPU 2 ")
}

func TestAFaultyCardIsNotCalledFree(t *testing.T) {
	s := *look(sim.NewNode("node7", opening, 2, sim.H100()))
	s.Findings = []state.Finding{{
		Traits: state.Traits{OfGPU: true}, Severity: state.Critical, Where: []state.Place{{Host: "node7", GPU: opt.Of(0)}},
	}}
	wantOnScreen(t, viewOf(Options{First: &s}, 120, 40), "free: GPU 1 ")
}

func TestSixtyFourRanksScroll(t *testing.T) {
	n, job := leakingNode(64, "train.py")
	m := viewOf(Options{First: look(n)}, 80, 24, "home")
	for _, pid := range job.Ranks {
		wantOnScreen(t, m, strconv.Itoa(pid))
		m.typeKeys("down")
	}
}

func TestNoFrameOutgrowsItsPane(t *testing.T) {
	wide, _ := leakingNode(4, "訓練👩‍🔬é.py --名前 "+strings.Repeat("長い", 90))
	wide.Host.Name = "計算機"
	wide.GPUs[3].Err = "GPU is lost"
	states := []*state.State{nil, look(wide), look(sim.NewNode("idle", opening, 0, sim.H100()))}
	for _, scene := range demo.Scenes() {
		states = append(states, played(t, scene.Name))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		m := viewOf(Options{First: states[random.IntN(len(states))], ASCII: random.IntN(3) == 0, Stop: (&signals{}).send}, 80, 24)
		for range 8 {
			limit := []int{6, 50, 220}[random.IntN(3)]
			m.Update(tea.WindowSizeMsg{Width: 1 + random.IntN(limit), Height: 1 + random.IntN(min(limit, 70))})
			m.typeKeys(everyKey[random.IntN(len(everyKey))])
			lines := strings.Split(m.screen(), "\n")
			if len(lines) > m.height {
				t.Fatalf("%d lines in a pane of %d", len(lines), m.height)
			}
			for _, l := range lines {
				if ansi.StringWidthWc(l) > m.width || m.options.ASCII && strings.ContainsFunc(l, func(r rune) bool { return r > unicode.MaxASCII }) {
					t.Fatalf("in a pane of %d, ASCII %v: %q", m.width, m.options.ASCII, l)
				}
			}
		}
	}
}

func TestColoursKeepToWhatTheTerminalHas(t *testing.T) {
	for profile, banned := range map[colorprofile.Profile][]string{colorprofile.ANSI: {"38;5", "48;5"}, colorprofile.ASCII: {";3", ";4", ";9"}} {
		m := newModel(Options{First: played(t, "overview")}, profile)
		m.Update(tea.WindowSizeMsg{Width: 120, Height: 40})
		for _, code := range banned {
			if strings.Contains(m.frame(), code) {
				t.Errorf("%v uses %q", profile, code)
			}
		}
	}
}

// BenchmarkFrame times all that the view does for a look: settling in Update, and drawing.
func BenchmarkFrame(b *testing.B) {
	s := played(b, "overview")
	m := viewOf(Options{First: s}, 120, 40)
	b.ReportAllocs()
	for b.Loop() {
		m.Update(Update{State: s})
		m.frame()
	}
}
