package proc

import (
	"os"
	"os/exec"
	"testing"
)

func TestAnOpenStatFileTellsOfAnExitAndIsClosed(t *testing.T) {
	fs, err := Open("/")
	child := exec.CommandContext(t.Context(), "sleep", "1000")
	if err != nil || child.Start() != nil {
		t.Fatal("no process to read", err)
	}
	pids := []int{child.Process.Pid}
	fs.Stats([]int{os.Getpid()}, nil)
	for range 2 {
		if got := fs.Stats(pids, nil)[0]; got.Err != nil || got.Parent != os.Getpid() || fs.statFiles[pids[0]] == nil {
			t.Errorf("a living process gave %+v, with %v open", got, fs.statFiles)
		}
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if got := fs.Stats(pids, nil)[0]; got.Err == nil || fs.statFiles[pids[0]] != nil {
		t.Errorf("an ended process gave %+v, with %v open", got, fs.statFiles)
	}
}

func TestAStatFileThatIsNoLongerReadIsClosed(t *testing.T) {
	fs, err := Open("/")
	if err != nil {
		t.Fatal(err)
	}
	fs.Stats([]int{os.Getpid()}, nil)
	readAt := fs.statFiles[os.Getpid()].readAt
	fs.statFiles.closeUnread(readAt.Add(statFileUnread))
	if len(fs.statFiles) != 1 {
		t.Error("it was closed early")
	}
	fs.statFiles.closeUnread(readAt.Add(2 * statFileUnread))
	if len(fs.statFiles) != 0 {
		t.Error("it is still open")
	}
}
