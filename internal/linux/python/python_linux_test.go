package python

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/pystack"
)

// ownFiles are those of a process that the test has started.
type ownFiles string

func (dir ownFiles) Maps() ([]byte, error) { return os.ReadFile(string(dir) + "/maps") }

func (dir ownFiles) Executable() string {
	program, _ := os.Readlink(string(dir) + "/exe")
	return program
}

func (dir ownFiles) OpenExecutable() (*os.File, error) { return os.Open(string(dir) + "/exe") }

func (ownFiles) Open(path string) (*os.File, error) { return os.Open(path) }

func attach(cmd *exec.Cmd) (*pystack.Reader, error) {
	return Attach(cmd.Process.Pid, ownFiles("/proc/"+strconv.Itoa(cmd.Process.Pid)))
}

// start runs a command until the test ends, and returns its first line.
func start(t testing.TB, name string, args ...string) (*exec.Cmd, []byte) {
	t.Helper()
	cmd := exec.Command(name, args...)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(output).ReadBytes('\n')
	if err != nil {
		t.Fatal(err)
	}
	return cmd, line
}

// pythons lists those that DDPTOP_TEST_PYTHONS names, as PATH does, or else the usual one.
func pythons(t testing.TB) []string {
	if named := filepath.SplitList(os.Getenv("DDPTOP_TEST_PYTHONS")); len(named) > 0 {
		return named
	}
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("there is no python3")
	}
	return []string{"python3"}
}

func TestTheStackIsPythonsOwnTraceback(t *testing.T) {
	for _, python := range pythons(t) {
		t.Run(python, func(t *testing.T) {
			cmd, line := start(t, python, "testdata/nested.py")
			var want []sample.Frame
			if err := json.Unmarshal(line, &want); err != nil {
				t.Fatal(err)
			}
			reader, err := attach(cmd)
			if err != nil {
				t.Fatal(err)
			}
			var got []sample.Frame
			// It may still be on its way out of the call that printed.
			for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
				got, err = reader.Read(nil)
				if slices.Equal(got, want) {
					return
				}
			}
			t.Errorf("got %v, %v\nwant %v", got, err, want)
		})
	}
}

func TestAnotherProgramIsNoPython(t *testing.T) {
	cmd, _ := start(t, "sh", "-c", "echo; read line")
	if _, err := attach(cmd); !errors.Is(err, ErrNotPython) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	cmd, _ := start(b, pythons(b)[0], "testdata/nested.py")
	reader, err := attach(cmd)
	if err != nil {
		b.Fatal(err)
	}
	var frames []sample.Frame
	for b.Loop() {
		frames, _ = reader.Read(frames[:0])
	}
}
