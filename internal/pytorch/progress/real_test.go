package progress

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func TestRealBars(t *testing.T) {
	torchrun, err := filepath.EvalSymlinks(testnode.Need(t, "torchrun"))
	if err != nil {
		t.Fatal(err)
	}
	python := filepath.Join(filepath.Dir(torchrun), "python")
	for kind, want := range map[string]string{
		"nested":    `^e2/10 s4/6 \S+s loss 0.125$`,
		"lightning": `^e2 s6/6 \S+s loss 0.125$`, // in the midst of validation
	} {
		output, err := exec.Command(python, "testdata/bars.py", kind).CombinedOutput()
		if got := readAll(string(output)); err != nil || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s gives %q, %v; want %s. It printed:\n%q", kind, got, err, want, output)
		}
	}
}
