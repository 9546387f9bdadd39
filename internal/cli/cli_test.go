package cli

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/state"
)

// captureStdout returns a function that gives all that has been printed.
func captureStdout(t *testing.T) func() string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = file
	t.Cleanup(func() {
		os.Stdout = stdout
		_ = file.Close()
	})
	return func() string {
		printed, _ := os.ReadFile(file.Name())
		return string(printed)
	}
}

func TestAPartThatIsOffIsNoGoodNews(t *testing.T) {
	const problem = "Alerts stopped: a bug."
	warning := []state.Finding{{Kind: "stray", Severity: state.Warning}}
	for name, c := range map[string]struct {
		run      checkRun
		findings []state.Finding
		want     int
	}{
		"text":           {checkRun{}, nil, exitUnreadable},
		"JSON":           {checkRun{json: true}, nil, exitUnreadable},
		"with a warning": {checkRun{}, warning, exitWarning},
	} {
		t.Run(name, func(t *testing.T) {
			printed := captureStdout(t)
			s := &state.State{Findings: c.findings, Problems: []string{problem}}
			if got := exitCode(c.run.judge(s, nil, state.Warning)); got != c.want || strings.Count(printed(), problem) != 1 {
				t.Errorf("exit %d, want %d, after:\n%s", got, c.want, printed())
			}
		})
	}
}

func TestDebugAppendsToAPrivateFile(t *testing.T) {
	captureStdout(t)
	logger := slog.Default()
	t.Cleanup(func() { slog.SetDefault(logger) })
	path := filepath.Join(t.TempDir(), "debug.log")
	for _, args := range [][]string{{"ddptop", "demo", "--once", "--debug", path}, {"ddptop", "--debug", path, "demo", "--once"}} {
		root := Command()
		root.SetArgs(routed(args))
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	log, _ := os.ReadFile(path)
	if strings.Count(string(log), "msg=start") != 2 || !strings.Contains(string(log), "msg=tracker took=") {
		t.Errorf("the log is:\n%s", log)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestDebugIsStillNvidiaSmisBesideItsFlags(t *testing.T) {
	if got := routed([]string{"ddptop", "--debug=log", "-q"}); !slices.Equal(got, []string{"smi", "--debug=log", "-q"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheDebugLogHoldsNoSecretAndNoControlCharacter(t *testing.T) {
	var log strings.Builder
	debugLogger(&log).Debug("link", "error", errors.New("run --token=hunter2\n\x1b[2J"), "host", "a\x7f", "none", error(nil))
	_, got, _ := strings.Cut(log.String(), "msg=")
	if want := `link error="run --token=*** \\x1b[2J" host=a\x7f` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
