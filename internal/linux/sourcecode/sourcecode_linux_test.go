package sourcecode

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// startJob starts a process in the working folder, and returns once that has moved to another.
func startJob(t *testing.T, movesTo string) *sample.Program {
	t.Helper()
	cmd := exec.Command("sh", "-c", `cd "$0" && echo && read line`, movesTo)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	fs, openErr := proc.Open("/")
	if err := errors.Join(inErr, outErr, openErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	_, readErr := out.Read(make([]byte, 1))
	stat, statErr := fs.Stat(cmd.Process.Pid)
	if err := errors.Join(readErr, statErr); err != nil {
		t.Fatal(err)
	}
	return &sample.Program{ProcessID: stat.ProcessID, Started: time.Now()}
}

func TestARelativeNameIsNotQuotedAfterAChdir(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	err := errors.Join(os.Mkdir("out", 0o700),
		os.WriteFile("train.py", []byte("runs()\n"), 0o600), os.WriteFile("out/train.py", []byte("other()\n"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	absolute := sample.Frame{File: folder + "/train.py", Line: 1}
	got := read(startJob(t, "out"), []sample.Frame{{File: "train.py", Line: 1}, absolute})
	if want := (state.SourceLines{absolute: "runs()"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyWhatSurelyRunsIsQuotedAndOnlyAsText(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) error { return os.WriteFile(name, []byte(text), 0o600) }
	later := time.Now().Add(time.Hour)
	err := errors.Join(
		write("train.py", "\ufeffimport torch\r\n\tlogin(api_key=\"hunter2hunter2\")\r\nprint('\x1b[2J')\r\n"),
		write("huge.py", strings.Repeat("pass\n", maxFileBytes)),
		write("edited.py", "pass\n"), os.Chtimes("edited.py", later, later), syscall.Mkfifo("pipe.py", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	program := startJob(t, ".")
	at := func(file string, line int) sample.Frame { return sample.Frame{File: file, Line: line} }
	want := state.SourceLines{at("train.py", 1): "import torch", at("train.py", 3): `print('\x1b[2J')`}
	frames := append(slices.Collect(maps.Keys(want)), at("train.py", 2),
		at("train.py", 0), at("train.py", 99), at("huge.py", 1), at("edited.py", 1), at("pipe.py", 1), at("gone.py", 1))

	got := read(program, frames)
	if login := got[at("train.py", 2)]; !strings.HasPrefix(login, "login(api_key=") || strings.Contains(login, "hunter2") {
		t.Errorf("the line with a secret is %q", login)
	}
	delete(got, at("train.py", 2))
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	synced := *program
	synced.Started = time.Now().Add(-time.Minute)
	if err := os.Chtimes("train.py", time.Time{}, synced.Started.Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	if got := read(&synced, frames); len(got) > 0 {
		t.Errorf("a file that came after the start, with an older time, gives %v", got)
	}
	program.StartTicks++
	if got := read(program, frames); len(got) > 0 {
		t.Errorf("a reused pid gives %v", got)
	}
}
