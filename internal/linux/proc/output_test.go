package proc

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const refused = "refused"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contentOf(file *os.File, _ ...error) string {
	if file == nil {
		return refused
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return string(text)
}

func openNamed(fs *FS, pid int, path string) string {
	file, _ := fs.OpenNamed(pid, path)
	return contentOf(file)
}

func TestNamedPathStaysInItsProcesssRoot(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7, Parent: 1})
	root.Write("proc/7/status", fmt.Sprintf("Name:\tx\nUid:\t%d\n", os.Geteuid()))
	root.Write("outside", "outside")
	root.Write("jail/work/log", "log")
	root.Link("proc/7/root", root.Path("jail"))
	root.Link("proc/7/cwd", root.Path("jail/work"))
	root.Link("jail/scratch", "/work")
	root.Link("jail/work/up", "../../outside")
	root.Link("jail/work/host", root.Path("outside"))
	root.Link("jail/loop", "loop")
	check(t, syscall.Mkfifo(root.Path("jail/fifo"), 0o644))
	for path, want := range map[string]string{
		"/work/log": "log", "log": "log", "/scratch/log": "log", "../../../scratch/./log": "log",
		"../../outside": refused, "up": refused, "host": refused, "/loop": refused, "/fifo": refused, "/work": refused, "": refused,
	} {
		expect(t, path, openNamed(fs, 7, path), want)
	}
}

func TestFilesAreOpenedWithTheOwnersRights(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can open another user's files")
	}
	const group = 4242
	root, fs := fixture(t, entry{PID: 7, Parent: 1})
	root.Write("proc/7/status", fmt.Sprintf("Name:\tx\nUid:\t%d\nGid:\t%[1]d\nGroups:\t%d \n", testnode.Nobody, group))
	root.Link("proc/7/root", root.Path("jail"))
	for _, name := range []string{"public", "private", "shared", "closed/public"} {
		root.Write("jail/"+name, name)
	}
	check(t, os.Chmod(root.Path("jail/private"), 0o640))
	check(t, os.Chmod(root.Path("jail/shared"), 0o640))
	check(t, os.Chown(root.Path("jail/shared"), 0, group))
	check(t, os.Chmod(root.Path("jail/closed"), 0o700))
	for name, want := range map[string]string{"public": "public", "shared": "shared", "private": refused} {
		expect(t, name, openNamed(fs, 7, "/"+name), want)
		root.Link("proc/7/fd/2", root.Path("jail/"+name))
		expect(t, name+" as stderr", contentOf(fs.FindOutlet(7, Stderr).File), want)
	}
	expect(t, "in a closed folder", openNamed(fs, 7, "/closed/public"), refused)
	_, err := os.ReadFile(root.Path("jail/private"))
	check(t, err)
}

// startShell returns a child that runs a script once its input closes.
func startShell(t *testing.T, script string, stderr *os.File) (cmd *exec.Cmd, input io.Closer) {
	cmd = exec.Command("sh", "-c", "read line; "+script)
	cmd.Stderr = stderr
	input, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	return cmd, input
}

func TestFileThatIsOpenOnlyForReadingIsNoOutput(t *testing.T) {
	fs, err := Open("/")
	check(t, err)
	path := filepath.Join(t.TempDir(), "log")
	check(t, os.WriteFile(path, []byte("log"), 0o644))
	for mode, want := range map[int]string{os.O_WRONLY: "log", os.O_RDONLY: refused} {
		stderr, err := os.OpenFile(path, mode, 0)
		check(t, err)
		child, _ := startShell(t, "", stderr)
		stderr.Close()
		expect(t, fmt.Sprint("mode ", mode), contentOf(fs.FindOutlet(child.Process.Pid, Stderr).File), want)
	}
}

func TestTerminalIsReadFromTheRelaysMemory(t *testing.T) {
	memfd, err := unix.MemfdCreate("ddptop-output", unix.MFD_CLOEXEC)
	check(t, err)
	defer closeAll(memfd)
	_, err = unix.Write(memfd, []byte("printed"))
	check(t, err)
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer master.Close()
	check(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer terminal.Close()
	child, _ := startShell(t, "", terminal)
	fs, err := Open("/")
	check(t, err)
	outlet := fs.FindOutlet(child.Process.Pid, Stderr)
	expect(t, "source", outlet.Source, sample.FromRun)
	expect(t, "text", contentOf(outlet.File), "printed")
}

func TestOnlyTheUsersOwnPaneIsNamed(t *testing.T) {
	socket := filepath.Join(testnode.New(t, 0).Dir, "tmux")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	defer func() { _ = listener.Close() }()
	root, fs := fixture(t, entry{PID: 6, Parent: 1, Env: []string{"TMUX=" + socket + ",1,0", "TMUX_PANE=%3"}}, entry{PID: 7, Parent: 6})
	root.Link("proc/7/fd/2", "/dev/pts/999999")
	paneOf := func(uid int, jobsRoot string) string {
		root.Write("proc/7/status", fmt.Sprintf("Name:\tx\nUid:\t%d\n", uid))
		root.Link("proc/7/root", jobsRoot)
		return fs.FindOutlet(7, Stderr).Pane.ID
	}
	expect(t, "own", paneOf(os.Geteuid(), "/"), "%3")
	expect(t, "another user's job", paneOf(os.Geteuid()+1, "/"), "")
	expect(t, "in a container", paneOf(os.Geteuid(), root.Root), "")
	if os.Chown(socket, os.Geteuid()+1, -1) == nil {
		expect(t, "another user's server", paneOf(os.Geteuid(), "/"), "")
	}
}

func TestTaskWhoseSrunIsElsewhereIsReadFromSlurmsPaths(t *testing.T) {
	root, fs := fixture(t, entry{PID: 6, Parent: 1, Name: "slurmstepd"}, entry{PID: 7, Parent: 6, Env: []string{"SLURM_JOB_ID=12"}})
	root.Write("proc/7/status", fmt.Sprintf("Name:\tx\nUid:\t%d\n", os.Geteuid()))
	root.Link("proc/7/root", root.Root)
	root.Link("proc/7/fd/1", "pipe:[1]")
	root.Link("proc/7/fd/2", "pipe:[2]")
	root.Write("my job.out", "out")
	root.Write("my job.err", "err")
	root.Write("bin/scontrol", `#!/bin/sh
printf 'JobId=12 ArrayJobId=12\n   StdErr=/my job.err\n   StdOut=/my job.out\n\nJobId=123 ArrayJobId=12\n   StdOut=/other\n'`)
	check(t, os.Chmod(root.Path("bin/scontrol"), 0o755))
	t.Setenv("PATH", root.Path("bin"))
	expect(t, "stdout", contentOf(fs.FindOutlet(7, Stdout).File), "out")
	expect(t, "stderr", contentOf(fs.FindOutlet(7, Stderr).File), "err")

	root.Add(entry{PID: 8, Parent: 7})
	root.Link("proc/8/fd/1", "pipe:[3]")
	root.Link("proc/8/fd/2", "pipe:[1]")
	expect(t, "a pipe of the task's own", contentOf(fs.FindOutlet(8, Stdout).File), refused)
	expect(t, "2>&1", contentOf(fs.FindOutlet(8, Stderr).File), "out")
	root.Add(entry{PID: 7, Parent: 6, Env: []string{"SLURM_JOB_ID=12", "SLURM_PTY_PORT=1"}})
	expect(t, "under --pty", contentOf(fs.FindOutlet(7, Stdout).File), refused)
}

func TestRankOfMpirunIsReadWhereThatPrints(t *testing.T) {
	root, fs := fixture(t, entry{PID: 6, Parent: 1, Name: "mpirun"}, entry{PID: 7, Parent: 6})
	root.Write("log", "log")
	root.Link("proc/6/fd/1", root.Path("log"))
	root.Link("proc/7/fd/1", "/dev/pts/999999")
	expect(t, "stdout", contentOf(fs.FindOutlet(7, Stdout).File), "log")
}

func TestStatusOfAZombieAndOfAReapedProcess(t *testing.T) {
	fs, err := Open("/")
	check(t, err)
	for script, want := range map[string]sample.ExitStatus{"exit 0": {}, "exit 7": {Code: 7}, "kill -KILL $$": {Signal: 9}} {
		child, input := startShell(t, script, os.Stderr)
		stat, err := fs.Stat(child.Process.Pid)
		check(t, err)
		expect(t, "while it lives", fs.OpenHandle(stat.ProcessID).Finish().Known(), false)
		asZombie := fs.OpenHandle(stat.ProcessID)
		reaped := fs.OpenHandle(stat.ProcessID)
		check(t, input.Close())
		check(t, unix.Waitid(unix.P_PID, stat.PID, nil, unix.WEXITED|unix.WNOWAIT, nil))
		// Old kernels tell neither a 0 nor anything after the reaping, but none may tell what is false.
		expect(t, script+", as a zombie", asZombie.Finish().Or(sample.ExitStatus{}), want)
		_ = child.Wait()
		expect(t, script+", reaped", reaped.Finish().Or(want), want)
	}
}

func TestZombiesZeroIsTrustedOnlyWhereItIsShown(t *testing.T) {
	const stat = "7 (a b) Z 1 7 7 0 -1 4227084 0 0 0 0 0 0 0 0 20 0 1 0 30 0 0 0 0 0 0 0 0 0 0 0 0 %d 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 0\n"
	id := sample.ProcessID{PID: 7, StartTicks: 30}
	expect(t, "shown", zombieStatus(fmt.Appendf(nil, stat, 1), id), opt.Of(sample.ExitStatus{}))
	expect(t, "hidden", zombieStatus(fmt.Appendf(nil, stat, 0), id).Known(), false)
}
