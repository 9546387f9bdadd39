package testnode

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Train runs testdata/train.py, as train.py, with a program of a real PyTorch: "torchrun" or "python". It
// returns that process, with the ranks as its Children in PyTorch's order, once they all train.
// It skips the test where torchrun is not on PATH.
func (n *Node) Train(ranks int, program string, args ...string) *Proc {
	n.t.Helper()
	return n.StartTraining(0, ranks, program, args...)()
}

// StartTraining is Train for one of several launchers that wait for each other. Its result does the waiting.
func (n *Node) StartTraining(firstRank, ranks int, program string, args ...string) func() *Proc {
	t := n.t
	t.Helper()
	torchrun, err := filepath.EvalSymlinks(Need(t, "torchrun"))
	must(t, err)
	dir := n.newPath("train")
	must(t, os.Mkdir(dir, 0o755))
	must(t, os.Symlink(testdata(t, "train.py"), filepath.Join(dir, "train.py")))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	cmd := exec.Command(filepath.Join(filepath.Dir(torchrun), program), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{
		"PATH=" + filepath.Dir(torchrun) + ":" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	root := &Proc{PID: cmd.Process.Pid, process: cmd.Process}
	t.Cleanup(func() {
		if len(root.Children) < ranks { // only torchrun knows the ranks that have not reported
			_ = cmd.Process.Signal(syscall.SIGTERM)
			time.Sleep(time.Second)
		}
		for _, rank := range root.Children {
			_ = rank.process.Kill()
		}
		_ = syscall.Kill(-root.PID, syscall.SIGKILL) // not reaped yet, so the group is still its own
		_ = cmd.Wait()
	})
	return func() *Proc {
		for deadline := time.Now().Add(6 * Patience); len(root.Children) < ranks; {
			text, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(firstRank+len(root.Children), ".pid")))
			if err != nil && (!root.Alive() || time.Now().After(deadline)) {
				said, _ := os.ReadFile(log.Name())
				t.Fatalf("%s did not start:\n%s", cmd, said)
			} else if err != nil {
				time.Sleep(100 * time.Millisecond)
				continue
			}
			pid, parseErr := strconv.Atoi(string(text))
			process, err := os.FindProcess(pid)
			must(t, errors.Join(parseErr, err))
			root.Children = append(root.Children, &Proc{PID: pid, process: process})
		}
		return root
	}
}
