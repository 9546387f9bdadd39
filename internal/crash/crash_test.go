package crash

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	Guard(func() {})
	Guard(func() { _ = Contain(boom) })
	cancel()
	if err := Contain(func() { Guard(boom) }); err == nil || restores != 0 {
		t.Errorf("%v, %d restores", err, restores)
	}

	defer BeforeDying(func() { restores++ })()
	if err := Contain(func() { Guard(func() { Guard(boom) }) }); err == nil || restores != 1 {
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
