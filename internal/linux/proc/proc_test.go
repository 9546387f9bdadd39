package proc

import (
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

type entry = testnode.Entry

func fixture(t *testing.T, entries ...entry) (*testnode.Fixture, *FS) {
	t.Helper()
	root := testnode.NewFixture(t)
	root.Add(entries...)
	fs, err := Open(root.Root)
	if err != nil {
		t.Fatal(err)
	}
	return root, fs
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// program reads pid 7.
func program(t *testing.T, fs *FS) *sample.Program {
	t.Helper()
	stat, err := fs.Stat(7)
	if err != nil {
		t.Fatal(err)
	}
	p, complete := fs.Program(stat)
	expect(t, "complete", complete, true)
	return p
}

func TestStat(t *testing.T) {
	_, fs := fixture(t, entry{PID: 7, Parent: 1, Name: "a) Z (\x1b\n", State: "T", StartTicks: 1234})
	stat, err := fs.Stat(7)
	expect(t, "error", err, nil)
	expect(t, "stat", stat, Stat{
		ProcessID: sample.ProcessID{PID: 7, StartTicks: 1234}, Name: `a) Z (\x1b `, Parent: 1, Session: 6,
		Usage: sample.Usage{CPUMillis: 1550, RSSBytes: 240 * int64(os.Getpagesize()), Suspended: true},
	})
}

func TestStatOfWhatIsNoProcess(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7, State: "Z"})
	if _, err := fs.Stat(7); !errors.Is(err, ErrZombie) {
		t.Errorf("a zombie gives %v", err)
	}
	if _, err := fs.Stat(8); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing process gives %v", err)
	}
	for _, torn := range []string{"", "7 (a", "7 )a(", "7 (a)", "7 (a) S 1 2 3"} {
		root.Write("proc/7/stat", torn)
		_, err := fs.Stat(7)
		expect(t, torn, err, errTornStat)
	}
}

func TestStatAgreesWithProcfsOnThisProcess(t *testing.T) {
	fs, err := Open("/")
	if err != nil {
		t.Fatal(err)
	}
	self, _ := fs.proc.Self()
	want, _ := self.Stat()
	got, _ := fs.Stat(os.Getpid())
	expect(t, "stat", []any{got.Name, got.Parent, got.Session, got.StartTicks}, []any{want.Comm, os.Getppid(), want.Session, want.Starttime})
}

func TestProgram(t *testing.T) {
	root, fs := fixture(t, entry{
		PID: 7, StartTicks: 250, Args: []string{"python", "", "--token", "hunter2", "\x1b[2J"},
		Env: []string{"RANK=3", "HOME=/root", "NCCL_KEY=hunter2", "torn"},
	})
	root.Write("proc/7/status", "Name:\tUid: 5\nUid:\t3999999\t0\t0\t0\n")
	p := program(t, fs)
	expect(t, "args", p.Args, []string{"python", "", "--token", "***", `\x1b[2J`})
	expect(t, "vars", p.Vars, sample.Vars{"RANK": "3", "NCCL_KEY": "***"})
	expect(t, "start", p.Started.Sub(root.Booted), 2500*time.Millisecond)
	expect(t, "a user with no name", p.User, "3999999")
}

func TestCommandLinesAreBounded(t *testing.T) {
	_, fs := fixture(t, entry{PID: 7, Args: append([]string{strings.Repeat("x", 9000)}, strings.Fields(strings.Repeat("a ", 9000))...)})
	args := program(t, fs).Args
	expect(t, "arguments, and bytes in the first", []int{len(args), len(args[0])}, []int{maxArgs, maxArgBytes})
}

func TestVarsThatCannotBeRead(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7})
	for environ, want := range map[string]sample.VarsAccess{
		"":                          sample.VarsRead,
		"A=1\x00":                   sample.VarsRead,
		"\x00\x00\x00\x00\x00":      sample.VarsWiped,
		"ong title\x00\x00\x00\x00": sample.VarsWiped,
	} {
		root.Write("proc/7/environ", environ)
		expect(t, environ, program(t, fs).VarsAccess, want)
	}
	root.Remove("proc/7/environ")
	expect(t, "no file", program(t, fs).VarsAccess, sample.VarsDenied)
}

func TestContainerAndSlurmJob(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7})
	id := "0123456789ab" + strings.Repeat("c", 52)
	for cgroup, want := range map[string][2]string{
		"0::/system.slice/docker-" + id + ".scope":                     {id[:12], ""},
		"4:memory:/kubepods/burstable/pod12-34/" + id:                  {id[:12], ""},
		"0::/system.slice/slurmstepd.scope/job_812/step_0/user/task_0": {"", "812"},
		"0::/user.slice/user-1000.slice/session-3.scope":               {},
	} {
		root.Write("proc/7/cgroup", cgroup+"\n")
		p := program(t, fs)
		expect(t, cgroup, [2]string{p.Container, p.SlurmJob}, want)
	}
}

func TestIOBytes(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7})
	expect(t, "denied", fs.IOBytes(7), opt.Value[int64]{})
	root.Write("proc/7/io", "rchar: 5000000000\nwchar: 7\nsyscr: 1\n")
	expect(t, "read", fs.IOBytes(7), opt.Of[int64](5000000007))
}

func TestOpensGPU(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7}, entry{PID: 8})
	root.Link("proc/7/fd/5", "/dev/nvidia0")
	root.Link("proc/8/fd/5", "/home/dev/nvidia0")
	expect(t, "with no /dev/nvidiactl", fs.OpensGPU(7), opt.Value[bool]{})
	root.Contain()
	expect(t, "a holder", fs.OpensGPU(7), opt.Of(true))
	expect(t, "another", fs.OpensGPU(8), opt.Of(false))
	expect(t, "files that cannot be listed", fs.OpensGPU(9), opt.Value[bool]{})
}

func TestHost(t *testing.T) {
	root, fs := fixture(t)
	root.Write("proc/sys/kernel/hostname", "node7\n")
	root.Write("proc/sys/kernel/random/boot_id", "abc\n")
	expect(t, "a host", fs.Host(), sample.Host{Name: "node7", BootID: "abc"})
	root.Contain()
	root.Remove("proc/1")
	expect(t, "a container with hidepid", fs.Host(), sample.Host{Name: "node7", BootID: "abc", InContainer: true, HidesPIDs: true})
}

func TestLoad(t *testing.T) {
	root, fs := fixture(t)
	expect(t, "with nothing to go by", fs.Load(), sample.Load{})
	root.Write("proc/meminfo", "MemTotal:  4096 kB\nMemFree: 1 kB\nMemAvailable:   1024 kB\n")
	root.Write("proc/stat", "cpu  120 0 105 850 25 0 0 0 20 0\n") // guest time is within user time
	expect(t, "load", fs.Load(), sample.Load{CPUPercent: opt.Of(25), RAMUsedBytes: opt.Of(3 * sample.MiB), RAMTotalBytes: opt.Of(4 * sample.MiB)})
	root.Write("proc/stat", "cpu  150 0 105 850 5 0 0 0 20 0\n")
	expect(t, "when I/O wait goes down", fs.Load().CPUPercent, opt.Of(100))
}

func TestOOMCounter(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7})
	root.Write("sys/fs/cgroup/job/memory.events", "oom 9\noom_kill 2\noom_group_kill 0\n")
	root.Write("sys/fs/cgroup/memory/job/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n")
	root.Write("sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n")
	for cgroup, want := range map[string]opt.Value[int]{
		"0::/job":                    opt.Of(2),
		"0::/job/with/no/controller": opt.Of(2),
		"4:cpu,memory:/job\n0::/job": opt.Of(3),
		"4:memory:/docker/abc":       opt.Of(4), // a container's own cgroup, mounted as the root
		"0::/../job":                 {},
		"0::/gone":                   {},
		"":                           {},
	} {
		root.Write("proc/7/cgroup", cgroup+"\n")
		expect(t, cgroup, fs.OOMCounter(7).Kills(), want)
	}
}

func TestStderrIsFollowedThroughTee(t *testing.T) {
	root, fs := fixture(t,
		entry{PID: 5, Parent: 1, Name: "bash"}, entry{PID: 6, Parent: 5}, entry{PID: 7, Parent: 6},
		entry{PID: 8, Parent: 5, Name: "tee", Args: []string{"tee", "-a", "logs/train.log"}})
	opened := func() string {
		file := fs.FindOutlet(7, Stderr).File
		if file == nil {
			return "nothing"
		}
		defer file.Close()
		text, _ := io.ReadAll(file)
		return string(text)
	}
	for _, name := range []string{"train.log", "lock"} {
		root.Write(name, name)
	}
	root.Link("proc/8/fd/0", "pipe:[42]")
	root.Link("proc/8/fd/3", root.Path("lock"))
	root.Link("proc/8/fd/6", root.Path("train.log"))
	for stderr, want := range map[string]string{
		root.Path("train.log"): "train.log", "pipe:[42]": "train.log", "pipe:[43]": "nothing", os.DevNull: "nothing", "socket:[42]": "nothing",
	} {
		root.Link("proc/7/fd/2", stderr)
		expect(t, stderr, opened(), want)
	}
}

func TestWSL2IsNoContainerButWhatRunsInsideItIs(t *testing.T) {
	const microsoft = "5.15.167.4-microsoft-standard-WSL2"
	t.Setenv("WSL_DISTRO_NAME", "")
	for name, test := range map[string]struct {
		kernel      string
		files       []string
		inContainer bool
	}{
		"a distribution":         {microsoft, nil, false},
		"one made from an image": {microsoft, []string{".dockerenv", "run/WSL/1_interop"}, false},
		"with a custom kernel":   {"6.12.0", []string{"run/WSL/1_interop"}, false},
		"Docker":                 {microsoft, []string{".dockerenv"}, true},
		"Podman":                 {microsoft, []string{"run/.containerenv"}, true},
	} {
		root, fs := fixture(t)
		root.Contain()
		root.Write("proc/sys/kernel/osrelease", test.kernel+"\n")
		for _, file := range test.files {
			root.Write(file, "")
		}
		expect(t, name, fs.Host(), sample.Host{OnWSL: true, InContainer: test.inContainer})
	}
}

func TestFirstArg(t *testing.T) {
	root, fs := fixture(t, entry{PID: 7, Args: []string{"/bin/python", "train.py"}})
	expect(t, "read", fs.FirstArg(7), "/bin/python")
	expect(t, "no process", fs.FirstArg(8), "")
	root.Block("proc/7/cmdline")
	expect(t, "blocked", fs.FirstArg(7), "python3")
}

func TestFolder(t *testing.T) {
	for target, want := range map[string]string{
		"/home/demo/my runs":       "/home/demo/my runs",
		"/home/demo/gpt (deleted)": "/home/demo/gpt",
		"/tmp/\x1b[2J":             `/tmp/\x1b[2J`,
	} {
		root, fs := fixture(t, entry{PID: 7})
		expect(t, "a folder that cannot be read", program(t, fs).Folder, "")
		if err := os.Symlink(target, root.Root+"/proc/7/cwd"); err != nil {
			t.Fatal(err)
		}
		expect(t, "folder", program(t, fs).Folder, want)
	}
}
