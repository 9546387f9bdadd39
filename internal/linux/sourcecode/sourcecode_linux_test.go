package sourcecode

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestOnlyWhatSurelyRunsIsQuotedAndOnlyAsText(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) error { return os.WriteFile(name, []byte(text), 0o600) }
	later := time.Now().Add(time.Hour)
	fs, openErr := proc.Open("/")
	err := errors.Join(openErr,
		write("train.py", "\ufeffimport torch\r\n\tlogin(api_key=\"hunter2hunter2\")\r\nprint('\x1b[2J')\r\n"),
		write("huge.py", strings.Repeat("pass\n", maxFileBytes)),
		write("edited.py", "pass\n"), os.Chtimes("edited.py", later, later), syscall.Mkfifo("pipe.py", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	self, err := fs.Stat(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	program := &sample.Program{ProcessID: self.ProcessID, Started: time.Now()}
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
