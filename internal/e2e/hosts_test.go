package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func freePort(t *testing.T) int {
	t.Helper()
	listener := listen(t)
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).Port
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func write(t testing.TB, path, content string, mode os.FileMode) string {
	t.Helper()
	// A script cannot be run while it is open for writing, as it would be in another test's fork.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		t.Fatal(err)
	}
	return path
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, said)
	}
	return strings.TrimSpace(string(said))
}

// driverOf returns the variables that select a node's stand-in driver.
func driverOf(node *testnode.Node) []string {
	return slices.DeleteFunc(node.Command().Env, func(entry string) bool {
		return !strings.HasPrefix(entry, "LD_LIBRARY_PATH=") && !strings.HasPrefix(entry, "NVML_STANDIN=")
	})
}

// loginNode has no GPU, and an ssh that is this script.
func loginNode(t testing.TB, script string) *testnode.Node {
	t.Helper()
	node := testnode.New(t, 0)
	node.Library = testnode.NoLibrary
	write(t, filepath.Join(node.Dir, "ssh"), "#!/bin/sh\n"+script+"\n", 0o755)
	node.Env = append(node.Env, "PATH="+node.Dir+":"+os.Getenv("PATH"))
	return node
}

// sshd starts a real one on loopback, and returns its address and the key that it accepts.
func sshd(t *testing.T) (address, key string) {
	t.Helper()
	dir, port := t.TempDir(), freePort(t)
	key = filepath.Join(dir, "key")
	output(t, exec.Command(testnode.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key))
	_ = os.MkdirAll("/run/sshd", 0o755) // only root's sshd wants it
	config := write(t, filepath.Join(dir, "config"), fmt.Sprintf("ListenAddress 127.0.0.1:%d\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\n"+
		"PasswordAuthentication no\nStrictModes no\nUsePAM yes\nPidFile none\nAcceptEnv LD_LIBRARY_PATH NVML_STANDIN\n", port, key), 0o600)
	background(t, exec.Command(testnode.Need(t, "sshd"), "-D", "-f", config))
	address = fmt.Sprint("127.0.0.1:", port)
	testnode.Eventually(t, func() error {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			err = connection.Close()
		}
		return err
	})
	return address, key
}

// cable forwards a port to an address until it is cut.
func cable(t *testing.T, address string) (port int, cut func()) {
	t.Helper()
	ctx, cut := context.WithCancel(t.Context())
	listener := listen(t)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", address); err == nil {
				context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })
				go func() { _, _ = io.Copy(near, far) }()
				go func() { _, _ = io.Copy(far, near) }()
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, cut
}

func TestOneRealTorchrunJobOnTwoHostsOverRealSSH(t *testing.T) {
	t.Parallel()
	address, key := sshd(t)
	names, master, config := []string{"alpha", "beta"}, strconv.Itoa(freePort(t)), ""
	var nodes []*testnode.Node
	var agents []func() *testnode.Proc
	var cutBeta func()
	for i, name := range names {
		node := testnode.New(t, 2)
		nodes = append(nodes, node)
		agents = append(agents, node.StartTraining(2*i, 2, "torchrun",
			"--nnodes=2", "--node_rank="+strconv.Itoa(i), "--nproc_per_node=2", "--master_addr=127.0.0.1", "--master_port="+master, "train.py"))
		var port int
		port, cutBeta = cable(t, address)
		config += fmt.Sprintf("Host %s\nHostName 127.0.0.1\nPort %d\nIdentityFile %s\nSetEnv %s\n"+
			"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n", name, port, key, strings.Join(driverOf(node), " "))
	}
	alpha := agents[0]().Children
	nodes[0].Place(alpha, 20000)
	nodes[1].Place(agents[1]().Children, 20000, 31000)
	nodes[0].Publish()
	nodes[1].Publish()
	configPath := write(t, filepath.Join(t.TempDir(), "config"), config, 0o600)
	login := loginNode(t, fmt.Sprintf(`exec %s -F %s "$@"`, testnode.Need(t, "ssh"), configPath))

	stream := login.Follow("--hosts", "alpha,beta")
	doc := stream.Until("one job of four", func(d testnode.Doc) bool { return len(d.Jobs) == 1 && len(d.Jobs[0].Ranks) == 4 })
	heavy := doc.Finding("skew").Where
	expect(t, "the heavy rank", fmt.Sprintln(len(heavy), heavy[0].Host, show(heavy[0].Rank)), "1 beta 3\n")
	expect(t, "check", login.Run("check", "--for=0", "--hosts=alpha,beta").Code, 1)
	login.Terminal(100, 30, "--hosts=alpha,beta").Expect("2 hosts", "rank 3 holds", "beta")
	testnode.Eventually(t, func() error {
		stacks := login.Run("stacks", "--hosts=alpha,beta")
		if !strings.Contains(stacks.Stdout, "train.py:") && !strings.Contains(stacks.Stdout, "no permission") { // as under Yama
			return fmt.Errorf("no stack in %+v", stacks)
		}
		return nil
	})

	cutBeta()
	nodes[0].Hold(alpha[0].PID, 0, 20500)
	nodes[0].Publish()
	doc = stream.Until("alpha live and beta down", func(d testnode.Doc) bool {
		return d.Hosts[1].Error != nil && mib(d.Jobs[0].Ranks[0].MemoryBytes) == "20500"
	})
	expect(t, "beta's rank", fmt.Sprint(mib(doc.Jobs[0].Ranks[3].MemoryBytes), doc.Jobs[0].Ranks[3].Gone), "nullfalse")
	expect(t, "check with a host down", login.Run("check", "--for=0", "--hosts=alpha,beta").Code, 4)
}

func TestAnSSHConfigMadeForLoggingInDoesNoHarm(t *testing.T) {
	t.Parallel()
	address, key := sshd(t)
	_, port, _ := net.SplitHostPort(address)
	node, _ := healthyJob(t, 2)
	dir, taken := t.TempDir(), listen(t).Addr().String()
	var names []string
	var config strings.Builder
	config.WriteString("IgnoreUnknown UseKeychain\nUseKeychain yes\n") // as in a config that a Mac shares
	for name, settings := range map[string]string{
		"command":  "RemoteCommand exit 9",
		"tty":      "RequestTTY force",
		"forwards": fmt.Sprintf("ExitOnForwardFailure yes\nLocalForward %[1]s %[1]s\nRemoteForward %[1]s %[1]s\nDynamicForward %[1]s", taken),
		"local":    "PermitLocalCommand yes\nLocalCommand touch " + dir + "/ran",
		"tunnel":   "SessionType none\nStdinNull yes",
		"shared":   "ControlMaster auto\nControlPersist 5\nControlPath " + node.Dir + "/shared",
		"inner":    "ProxyJump forwards\nRemoteCommand exit 9",
	} {
		names = append(names, name)
		fmt.Fprintf(&config, "Host %s\n%s\n", name, settings)
	}
	fmt.Fprintf(&config, "Host *\nHostName 127.0.0.1\nPort %s\nIdentityFile %s\nSetEnv %s\n"+
		"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n", port, key, strings.Join(driverOf(node), " "))
	configPath := write(t, filepath.Join(dir, "config"), config.String(), 0o600)
	login := loginNode(t, fmt.Sprintf(`exec %s -F %s "$@"`, testnode.Need(t, "ssh"), configPath))

	login.Follow("--hosts", strings.Join(names, ",")).Until("every host", func(d testnode.Doc) bool {
		return len(d.Hosts) == len(names) && allAnswer(d)
	})
	for _, path := range []string{dir + "/ran", node.Dir + "/shared"} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("ssh made %s", path)
		}
	}
}

func allAnswer(doc testnode.Doc) bool {
	for _, host := range doc.Hosts {
		if host.Error != nil {
			return false
		}
	}
	return true
}

func TestEachBadHostSaysWhyAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	login := loginNode(t, `while [ "$1" != -- ]; do shift; done
case $2 in
good) printf 'Welcome!\033[2J no newline'; `+strings.Join(driverOf(node), " ")+` exec sh -c "$3";;
nodriver) exec sh -c "$3";;
bare) exit 127;;
old) echo 'ddptop: unknown command "record"' >&2; exit 2;;
newer) echo '{"ddptop_recording":2}'; cat;;
flood) exec yes;;
refused) printf 'ssh: \033[31mConnection refused\n' >&2; exit 255;;
hung) exec cat;;
esac`)
	screen := login.Terminal(200, 40, "--hosts=hung,good,nodriver,bare,old,newer,flood,refused")
	screen.Expect("train.py", "has not answered yet", "no NVIDIA driver", "not installed there. Copy it: ssh bare mkdir", "too old",
		"newer than this one", "bad data", `\x1b[31mConnection refused`)
	expect(t, "with no host up", login.Run("--once", "--hosts=refused").Code, 3)
	expect(t, "history was written unasked", login.Run("report").Code, 2)
	expect(t, "recording", login.Run("record", "--for=0.3", "--hosts=good,refused").Code, 0)
	expect(t, "the recorded job's host", login.Look("report").Jobs[0].Ranks[0].Host, "good")
}

func TestAHostNameIsNeverAnOptionOrACommand(t *testing.T) {
	t.Parallel()
	login := loginNode(t, "touch ran")
	for _, name := range []string{"-oProxyCommand=x", "a;b", "$(x)", "a b", "node[3-1]", ""} {
		expect(t, name, login.Run("--once", "--hosts="+name).Code, 2)
	}
	expect(t, "a Slurm id", login.Run("--once", "--slurm=--x").Code, 2)
	if _, err := os.Stat(filepath.Join(login.Dir, "ran")); err == nil {
		t.Error("ssh was run")
	}
}

func TestAHungConnectionEndsWithDdptop(t *testing.T) {
	t.Parallel()
	login := loginNode(t, "sleep 1800 & echo $$ $! >next; mv next pids; wait")
	look := background(t, login.Command("--once", "--hosts=hung"))
	var pids []byte
	testnode.Eventually(t, func() (err error) {
		pids, err = os.ReadFile(filepath.Join(login.Dir, "pids"))
		return err
	})
	_ = look.Process.Signal(os.Interrupt)
	_ = look.Wait()
	expect(t, "the exit status of a look that was cut short", look.ProcessState.ExitCode(), 130)
	for pid := range strings.FieldsSeq(string(pids)) {
		testnode.Eventually(t, func() error {
			if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(command) > 0 {
				return fmt.Errorf("%q lives on", command)
			}
			return nil
		})
	}
}
