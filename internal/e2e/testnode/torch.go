package testnode

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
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
	cmd.Dir = dir
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = []string{
		"PATH=" + filepath.Dir(torchrun) + ":" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	root := &Proc{PID: cmd.Process.Pid, process: cmd.Process}
	t.Cleanup(func() {
		if len(root.Children) < ranks { // only torchrun knows the ranks that have not reported
			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = retry(Timeout, func() error {
				if root.Alive() {
					return errors.New("it is still stopping its ranks")
				}
				return nil
			})
		}
		for _, rank := range root.Children {
			_ = rank.process.Kill()
		}
		_ = syscall.Kill(-root.PID, syscall.SIGKILL) // not reaped yet, so the group is still its own
		_ = cmd.Wait()
	})
	return func() *Proc {
		for rank := firstRank + len(root.Children); rank < firstRank+ranks; rank++ {
			process, err := awaitRank(root, filepath.Join(dir, fmt.Sprint(rank, ".pid")))
			if err != nil {
				said, _ := os.ReadFile(log.Name())
				t.Fatalf("rank %d of %s did not start: %v\n%s", rank, cmd, err, said)
			}
			root.Children = append(root.Children, &Proc{PID: process.Pid, process: process})
		}
		return root
	}
}

// awaitRank waits for a rank to write its pid, for as long as its launcher lives.
func awaitRank(launcher *Proc, pidFile string) (*os.Process, error) {
	const importTimeout = 4 * Timeout // importing PyTorch keeps a core busy for seconds
	_ = retry(importTimeout, func() error {
		if !launcher.Alive() {
			return nil
		}
		_, err := os.Stat(pidFile)
		return err
	})
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, err
	}
	return os.FindProcess(pid)
}
