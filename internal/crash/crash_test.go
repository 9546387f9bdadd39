package crash

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPanicInAGoroutineRestoresBeforeItPrints(t *testing.T) {
	if os.Getenv("CRASH_TEST_CHILD") != "" {
		BeforeDying(func() { fmt.Fprintln(os.Stderr, "restored") })
		Go(func() { panic("boom") })
		select {}
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(os.Environ(), "CRASH_TEST_CHILD=1")
	said, err := child.CombinedOutput()
	var exit *exec.ExitError
	if !errors.As(err, &exit) || !strings.HasPrefix(string(said), "restored\npanic: boom") || !strings.Contains(string(said), "crash_test.go") {
		t.Errorf("%v:\n%s", err, said)
	}
}

func TestOnlyAPanicThatEndsTheProgramRestores(t *testing.T) {
	boom := func() { panic("boom") }
	restores := 0
	cancel := BeforeDying(func() { restores++ })
	guard(func() {})
	guard(func() { _ = Contain(boom) })
	cancel()
	if err := Contain(func() { guard(boom) }); err == nil || restores != 0 {
		t.Errorf("%v, %d restores", err, restores)
	}

	defer BeforeDying(func() { restores++ })()
	if err := Contain(func() { guard(func() { guard(boom) }) }); err == nil || restores != 1 {
		t.Errorf("under two guards: %v, %d restores", err, restores)
	}
}

func TestAContainedPanicIsOneLineThatIsFitToShow(t *testing.T) {
	if err := Contain(func() {}); err != nil {
		t.Errorf("with no panic: %v", err)
	}
	err := Contain(func() { panic("bad\n\x1b[2J --token=hunter2") })
	if want := `a bug in ddptop: bad \x1b[2J --token=***`; err == nil || err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
}

func TestOnlyThisPackageHasAGoStatement(t *testing.T) {
	const root = "../.."
	files := token.NewFileSet()
	checked := 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || path == root+"/internal/crash/crash.go" {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for node := range ast.Preorder(file) {
			if _, ok := node.(*ast.GoStmt); ok {
				t.Errorf("%s: start it with crash.Go, so that a panic restores the terminal", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Errorf("%d files were checked: %v", checked, err)
	}
}
