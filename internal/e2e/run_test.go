package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// untilFile is shell code that waits for a file in the node's folder, or for that folder's removal.
func untilFile(name string) string {
	return `while [ ! -e ` + name + ` ] && [ -d "$HOME" ]; do sleep 0.05; done; `
}

func touch(t *testing.T, node *testnode.Node, name string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(node.Dir, name), nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

// awaitFile returns a file of the node's folder once it is not empty, and holds the text.
func awaitFile(t *testing.T, node *testnode.Node, name, text string) string {
	t.Helper()
	var content string
	testnode.Eventually(t, func() error {
		bytes, err := os.ReadFile(filepath.Join(node.Dir, name))
		content = string(bytes)
		if err == nil && (content == "" || !strings.Contains(content, text)) {
			return fmt.Errorf("no %q in %q", text, content)
		}
		return err
	})
	return content
}

func awaitPID(t *testing.T, node *testnode.Node, name string) int {
	t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(awaitFile(t, node, name, "")))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

// startInGroup starts a command in a process group of its own, with its stderr in a file of the node.
func startInGroup(t *testing.T, node *testnode.Node, cmd *exec.Cmd, logName string) *exec.Cmd {
	t.Helper()
	log, err := os.Create(filepath.Join(node.Dir, logName))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stderr = log
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd
}

// inShell makes a command the "$@" of a script.
func inShell(cmd *exec.Cmd, script string) *exec.Cmd {
	cmd.Args = append([]string{"sh", "-c", script, "sh"}, cmd.Args...)
	cmd.Path = "/bin/sh"
	return cmd
}

func kill(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

// awaitRecorded waits until history shows each text.
func awaitRecorded(t *testing.T, node *testnode.Node, texts ...string) {
	t.Helper()
	testnode.Eventually(t, func() error {
		report := node.Run("report").Stdout
		for _, text := range texts {
			if !strings.Contains(report, text) {
				return fmt.Errorf("no %q in %s", text, report)
			}
		}
		return nil
	})
}

func TestRunLeavesTheJobWhatItWasGiven(t *testing.T) {
	t.Parallel()
	const setting = `trap '' HUP QUIT USR1 PIPE; ulimit -Sn 333; echo in | "$@" 3>&1 7>&1; echo "code $?"`
	const probe = `cat; printf 'a\rb\377\n'; echo three >&3; echo seven >&7; ulimit -Sn; env | sort; ls /proc/self/fd
		grep -E 'Sig(Ign|Blk)' /proc/self/status; exit 7`
	for _, driver := range []string{"sound", "hung", "absent"} {
		node := testnode.New(t, 1)
		if driver == "hung" {
			node.GPUs[0].State = testnode.Hung
		}
		if driver == "absent" {
			node.Library = testnode.NoLibrary
		}
		got, _ := inShell(node.Command("run", "--", "sh", "-c", probe), setting).Output()
		bare := node.Command("sh", "-c", probe)
		bare.Args = bare.Args[1:]
		want, _ := inShell(bare, setting).Output()
		expectText(t, string(want), "in\n", "seven", "333", "code 7")
		expect(t, "with a driver that is "+driver, string(got), string(want))
	}
}

func TestRunEndsAsAShellWould(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	touch(t, node, "data")
	if err := os.WriteFile(filepath.Join(node.Dir, "bare"), []byte("exit $1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"true": "exit status 0", "no-such-command": "exit status 127", "./missing": "exit status 127", "./data": "exit status 126",
		"./bare|9": "exit status 9", "sh|-c|exit 130": "exit status 130", "sh|-c|kill -INT $$": "signal: interrupt",
		"sh|-c|kill -9 $$": "signal: killed", "sh|-c|ulimit -c 0; kill -SEGV $$": "signal: segmentation fault",
	} {
		cmd := node.Command(append([]string{"run"}, strings.Split(command, "|")...)...)
		_ = cmd.Run()
		expect(t, command, cmd.ProcessState.String(), want)
	}
	expect(t, "what is said of a command with no GPU", node.Run("run", "--", "true").Stderr, "")
	expect(t, "the code with no command", node.Run("run").Code, 2)
}

func TestRunDeliversEachSignalOnce(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	script := `for s in HUP INT USR1 USR2; do trap "echo $s >>got" $s; done; trap 'exit 5' TERM; echo start >got; ` + untilFile("never")
	cmd := startInGroup(t, node, node.Command("run", "--", "sh", "-c", script), "log")
	want := awaitFile(t, node, "got", "start")
	for name, signal := range map[string]syscall.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2} {
		for _, target := range []int{cmd.Process.Pid, -cmd.Process.Pid} {
			kill(t, target, signal)
			want += name + "\n"
			awaitFile(t, node, "got", want)
		}
	}
	kill(t, cmd.Process.Pid, syscall.SIGTERM) // which is passed on after any second copy of the others
	_ = cmd.Wait()
	expect(t, "the exit code", cmd.ProcessState.ExitCode(), 5)
	expect(t, "the signals", awaitFile(t, node, "got", ""), want)
}

// As pkill ddptop does, with or without -f, but among this test's own processes.
func TestRunPassesOnASignalToAllThatAreNamedDdptop(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	script := `trap 'echo TERM >got; exit 5' TERM; echo $PPID >keeper; ` + untilFile("never")
	cmd := startInGroup(t, node, node.Command("run", "--", "sh", "-c", script), "log")
	for _, pid := range []int{awaitPID(t, node, "keeper"), cmd.Process.Pid} {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if strings.Contains(string(name)+string(command), "ddptop") {
			kill(t, pid, syscall.SIGTERM)
		}
	}
	awaitFile(t, node, "got", "TERM")
	_ = cmd.Wait()
	expect(t, "the exit code", cmd.ProcessState.ExitCode(), 5)
}

func TestRunRepeatsNoSignalOfABurst(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	script := `trap 'echo USR1 >>got' USR1; trap 'exit 5' TERM; echo start >got; ` + untilFile("never")
	cmd := startInGroup(t, node, node.Command("run", "--", "sh", "-c", script), "log")
	want := awaitFile(t, node, "got", "start")
	for range 30 {
		kill(t, -cmd.Process.Pid, syscall.SIGUSR1)
		want += "USR1\n"
		awaitFile(t, node, "got", want)
	}
	kill(t, cmd.Process.Pid, syscall.SIGTERM)
	_ = cmd.Wait()
	expect(t, "the signals", awaitFile(t, node, "got", ""), want)
}

func TestRunInABareTerminal(t *testing.T) {
	t.Parallel()
	t.Run("is as without it", func(t *testing.T) {
		node := testnode.New(t, 1)
		script := `test -t 0 -a -t 1 -a -t 2 && stty size <&2; ls -l /proc/$PPID/fd | grep -o ddptop-output; read line; echo "got $line"
			trap 'echo interrupted; seq 30000; stty -echo <&2; echo last; exit 3' INT; echo waiting; ` + untilFile("never")
		const around = `trap : INT; modes=$(stty -g); "$@"; echo "code $?"; [ $modes = $(stty -g) ] && echo kept`
		pty := node.PTY(inShell(node.Command("run", "--", "sh", "-c", script), around))
		pty.Expect("40 120\r\nddptop-output\r\n")
		pty.Type("this\n")
		pty.Expect("got this\r\nwaiting\r\n")
		pty.Type("\x03")
		pty.Expect("30000\r\nlast\r\ncode 3\r\nkept")
		expect(t, "interruptions", strings.Count(pty.Output(), "interrupted"), 1)
		expectNoText(t, pty.Output(), "\r\r")
	})
	t.Run("has job control and keeps type-ahead", func(t *testing.T) {
		node := testnode.New(t, 1)
		cmd := node.Command("run", "--", "sh", "-c", "echo waiting; "+untilFile("go")+"echo resumed")
		pty := node.PTY(inShell(cmd, `set -m; "$@"; echo "paused $?"; read key; fg >/dev/null; read line; echo "then $line"`))
		pty.Expect("waiting")
		pty.Type("\x1a")
		pty.Expect("paused 148")
		pty.Type("\nahead\n")
		touch(t, node, "go")
		pty.Expect("resumed\r\nthen ahead")
	})
	t.Run("outlives ddptop", func(t *testing.T) {
		node := testnode.New(t, 1)
		cmd := node.Command("run", "--", "sh", "-c", "echo waiting; "+untilFile("go")+"echo still here")
		pty := node.PTY(inShell(cmd, `"$@" & echo $! >pid; wait $!; echo "code $?"; read line`))
		pty.Expect("waiting")
		kill(t, awaitPID(t, node, "pid"), syscall.SIGKILL)
		pty.Expect("code 137")
		touch(t, node, "go")
		pty.Expect("still here")
	})
}

func TestRunRelaysOnlyWhereItMust(t *testing.T) {
	t.Parallel()
	const script = `[ $(tty) = $(tty <&2) ] && echo direct || echo relayed; trap 'stty size <&2' WINCH; echo waiting; `
	node := testnode.New(t, 1)
	node.PTY(node.Command("run", "--no-relay", "--", "sh", "-c", script)).Expect("direct")
	node.Terminal(80, 24, "run", "--", "sh", "-c", script).Expect("direct")

	node.Binary = "env"
	term := node.Terminal(80, 24, "-u", "TMUX_PANE", testnode.Binary(t), "run", "--", "sh", "-c", script+untilFile("never"))
	term.Expect("relayed", "waiting")
	term.Resize(91, 17)
	term.Expect("17 91")
}
