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
		if got := fs.Stats(pids, nil)[0]; got.Err != nil || got.Parent != os.Getpid() || len(fs.statFiles) != 1 {
			t.Errorf("a living process gave %+v, with %v open", got, fs.statFiles)
		}
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if got := fs.Stats(pids, nil)[0]; got.Err == nil || len(fs.statFiles) != 0 {
		t.Errorf("an ended process gave %+v, with %v open", got, fs.statFiles)
	}
}
