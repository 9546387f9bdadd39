package alert

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/state"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

func look(minute int, severities ...state.Severity) *state.State {
	s := &state.State{Time: start.Add(time.Duration(minute) * time.Minute), Jobs: []state.Job{{ID: "a", User: "alice"}}}
	for i, severity := range severities {
		s.Findings = append(s.Findings, state.Finding{
			Key: strconv.Itoa(i), Kind: "stray", Severity: severity, JobID: "a", Summary: "$(exit 1) '", LastSeen: s.Time,
		})
	}
	return s
}

func TestWhatIsNews(t *testing.T) {
	const info, warning, critical = state.Info, state.Warning, state.Critical
	restored := look(0, warning)
	restored.Time = restored.Time.Add(time.Hour)
	for name, test := range map[string]struct {
		looks []*state.State
		want  int64
	}{
		"info":                     {[]*state.State{look(0, info)}, 0},
		"a warning that stands":    {[]*state.State{look(0, warning), look(1, warning)}, 1},
		"one across a gap":         {[]*state.State{look(0, warning), look(60, warning)}, 1},
		"a second warning":         {[]*state.State{look(0, warning), look(1, warning, warning)}, 2},
		"one that gets worse":      {[]*state.State{look(0, warning), look(1, critical), look(2, warning), look(3, critical)}, 2},
		"one that is soon back":    {[]*state.State{look(0, warning), look(1), look(2, warning)}, 1},
		"one that is back later":   {[]*state.State{look(0, warning), look(11), look(12, warning)}, 2},
		"one restored from before": {[]*state.State{restored}, 0},
	} {
		w := New(state.Filter{}, Commands{})
		for _, s := range test.looks {
			w.Observe(s)
		}
		if w.Count() != test.want {
			t.Errorf("%s: told %d times, want %d", name, w.Count(), test.want)
		}
	}
}

func TestOnlyFindingsInScopeAreNews(t *testing.T) {
	for user, want := range map[string]int64{"alice": 1, "bob": 0} {
		w := New(state.Filter{User: user}, Commands{})
		w.Observe(look(0, state.Warning))
		if w.Count() != want {
			t.Errorf("%s: told %d times, want %d", user, w.Count(), want)
		}
	}
}

func TestCommandGetsTheFindingOnStdin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "told")
	w := New(state.Filter{}, Commands{OnFinding: fmt.Sprintf("cat >'%s'", path)})
	w.Observe(look(0, state.Warning))
	w.Wait(t.Context(), testnode.Timeout)
	if told, _ := os.ReadFile(path); !strings.Contains(string(told), `"summary":"$(exit 1) '"`) || w.Problem() != "" {
		t.Errorf("the command got %q; problem %q", told, w.Problem())
	}
}

func TestFailingCommandIsReported(t *testing.T) {
	w := New(state.Filter{}, Commands{OnFinding: "exit 7"})
	w.Observe(look(0, state.Warning))
	w.Wait(t.Context(), testnode.Timeout)
	if want := "--on-finding: exit status 7"; w.Problem() != want {
		t.Errorf("got %q, want %q", w.Problem(), want)
	}
}

func TestSlowCommandsBlockNothingAndAreBounded(t *testing.T) {
	gate := t.TempDir()
	w := New(state.Filter{}, Commands{OnFinding: fmt.Sprintf("while [ -d '%s' ]; do sleep 0.1; done", gate)})
	warnings := make([]state.Severity, maxCommands+1)
	for i := range warnings {
		warnings[i] = state.Warning
	}
	w.Observe(look(0, warnings...))
	if w.Count() != maxCommands+1 || !strings.Contains(w.Problem(), "skipped") {
		t.Errorf("told %d times; problem %q", w.Count(), w.Problem())
	}
	if err := os.Remove(gate); err != nil {
		t.Fatal(err)
	}
	w.Wait(t.Context(), testnode.Timeout)
}

func TestEachEndThatIsWatchedIsToldOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "told")
	w := New(state.Filter{User: "alice"}, Commands{OnEnd: "cat >>" + path})
	running := []state.Job{{ID: "job", User: "alice"}, {ID: "lone", User: "alice", Lone: true}, {ID: "bobs", User: "bob"}}
	ended := append([]state.Job{{ID: "restored", User: "alice"}}, running...)
	for i := range ended {
		ended[i].End = &state.End{Verdict: state.Verdict{Cause: state.Finished}}
	}
	w.Observe(&state.State{Jobs: running})
	w.Observe(&state.State{Jobs: ended[:2], JustEnded: ended})
	w.Observe(&state.State{Jobs: ended[:2], JustEnded: ended}) // as from a tracker that has taken over
	w.Wait(t.Context(), testnode.Timeout)
	told, _ := os.ReadFile(path)
	if text := string(told); strings.Count(text, "\n") != 2 || !strings.Contains(text, `"job"`) || !strings.Contains(text, `"lone"`) {
		t.Errorf("told of %s", told)
	}
}
