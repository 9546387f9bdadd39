package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// pythonModule lays out the wheel's package as pip install --target does, with a script in place of the binary,
// and prepares python -m ddptop. .ci/check-wheel has the real installers.
func pythonModule(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	site := t.TempDir()
	if err := os.CopyFS(site, os.DirFS("../release/wheel")); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(filepath.Join(site, "bin"), 0o755); err != nil {
		t.Fatal(err)
	}
	if script != "" {
		write(t, filepath.Join(site, "bin/ddptop"), "#!/bin/sh\n"+script, 0o755)
	}
	// The one on PATH may be a wrapper, with variables of its own.
	python := output(t, exec.Command(testnode.Need(t, "python3"), "-c", "import sys; print(sys.executable)"))
	cmd := exec.Command(strings.TrimSpace(python), append([]string{"-m", "ddptop"}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PYTHONPATH=" + site, "LANG=C", "GIVEN=a=b"}
	return cmd
}

func TestThePythonModuleBecomesTheProgram(t *testing.T) {
	t.Parallel()
	cmd := pythonModule(t, `echo "$$|$1|$2|$GIVEN|$LC_CTYPE"; kill -PIPE $$`, "two words", "\xff")
	out, _ := cmd.CombinedOutput()
	expect(t, "pid, arguments and variables", string(out), fmt.Sprint(cmd.Process.Pid, "|two words|\xff|a=b|\n"))
	expect(t, "the signal that ended it", cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGPIPE)
}

func TestThePythonModuleSaysWhenTheProgramIsMissing(t *testing.T) {
	t.Parallel()
	cmd := pythonModule(t, "")
	out, _ := cmd.CombinedOutput()
	expect(t, "exit status", cmd.ProcessState.ExitCode(), 1)
	expectText(t, string(out), "is missing. Install the wheel again")
	expectNoText(t, string(out), "Traceback")
}
