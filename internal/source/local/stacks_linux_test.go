package local

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// startPython runs a script until the test ends, or until it has read its input.
func startPython(t *testing.T, script string) (pid int, input io.Writer) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "train.py")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testnode.Need(t, "python3"), path)
	pipe, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = pipe.Close()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid, pipe
}

func watchStacksOf(t testing.TB, pids ...int) *Collector {
	t.Helper()
	fs, err := proc.Open("/")
	if err != nil {
		t.Fatal(err)
	}
	driver := holders(pids)
	c := New(&driver, fs)
	c.WatchStacks(t.Context())
	return c
}

func lookUntil(t *testing.T, c *Collector, what string, holds func(sample.Sample) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(c.Sample(time.Now)); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no look had %s", what)
		}
	}
}

func isIn(s sample.Sample, function string) bool {
	return slices.ContainsFunc(s.Stacks, func(read sample.StackRead) bool { return read.Stack.Frames[0].Function == function })
}

func TestAHolderIsReadBeforeAndAfterAnExec(t *testing.T) {
	pid, input := startPython(t, `import os, sys
def before(): os.read(0, 1)
def after(): os.read(0, 1)
if len(sys.argv) > 1:
    after()
else:
    before()
    os.execv(sys.executable, [sys.executable, __file__, "again"])
`)
	c := watchStacksOf(t, pid)
	c.stacks.sampler.setOften(true)
	lookUntil(t, c, "the first program", func(s sample.Sample) bool { return isIn(s, "before") })
	_, _ = input.Write([]byte{0})
	lookUntil(t, c, "the second program", func(s sample.Sample) bool { return isIn(s, "after") })
}

func TestAnAwaitedLookHasTheRankAndItsIdleWorker(t *testing.T) {
	pid, _ := startPython(t, `import os
def rank(): os.read(0, 1)
def worker(): os.read(0, 1)
if os.fork():
    rank()
    os.wait()
else:
    worker()
`)
	lookUntil(t, watchStacksOf(t, pid), "the rank", func(s sample.Sample) bool { return isIn(s, "rank") })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		c := watchStacksOf(t, pid)
		c.AwaitStacks()
		if first := c.Sample(time.Now); isIn(first, "rank") && isIn(first, "worker") {
			return
		}
	}
	t.Error("no first look had both")
}

func TestAStartingRankIsReadBeforeItHoldsAGPU(t *testing.T) {
	pid, _ := startPython(t, `import os
def importing(): os.read(0, 1)
os.wait() if os.fork() else importing()
`)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	wasRead := false
	watchStacksOf(t).WatchStart(ctx, pid, time.Second, func(look ...sample.Sample) {
		if isIn(look[0], "importing") {
			wasRead = true
			stop()
		}
	})
	if !wasRead {
		t.Error("no look had the launcher's child")
	}
}
