// Package proc reads processes and the host from /proc. It remembers nothing of processes between calls.
package proc

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	tick = 10 * time.Millisecond // USER_HZ is 100 on every architecture that NVIDIA supports

	maxArgs     = 512
	maxArgBytes = 2048
)

// FS is the /proc, /sys and /dev under one root. It is not safe for concurrent use.
type FS struct {
	root   string
	dir    string // the /proc under it
	proc   procfs.FS
	booted time.Time
	users  map[int]string
	cpu    cpuTicks
}

// Open takes "/", or a folder that is laid out like it.
func Open(root string) (*FS, error) {
	dir := filepath.Join(root, "proc")
	mounted, err := procfs.NewFS(dir)
	if err != nil {
		return nil, fmt.Errorf("reading /proc: %w", err)
	}
	f := &FS{root: root, dir: dir, proc: mounted, users: map[int]string{}}
	if stat, err := mounted.Stat(); err == nil {
		f.booted = time.Unix(int64(stat.BootTime), 0)
	}
	return f, nil
}

func (f *FS) path(pid int, names ...string) string {
	return f.dir + "/" + strconv.Itoa(pid) + "/" + strings.Join(names, "/")
}

// IOBytes returns what a process has read and written, which only its owner may see.
func (f *FS) IOBytes(pid int) opt.Value[int64] {
	text, _ := readFile(f.path(pid, "io"))
	read, known := numberAfter(text, "rchar:").Get()
	return opt.If(int64(read+numberAfter(text, "wchar:").Or(0)), known)
}

// status returns the first number of a line of /proc/PID/status.
func (f *FS) status(pid int, field string) opt.Value[int] {
	text, _ := readFile(f.path(pid, "status"))
	return numberAfter(text, "\n"+field+":")
}

func numberAfter(text []byte, label string) opt.Value[int] {
	_, rest, _ := bytes.Cut(text, []byte(label))
	for field := range bytes.FieldsSeq(rest) {
		n, err := strconv.Atoi(string(field))
		return opt.If(n, err == nil)
	}
	return opt.Value[int]{}
}

// ProcessOf returns the pid of a thread's process. Some drivers list the thread that opened them.
func (f *FS) ProcessOf(thread int) int { return f.status(thread, "Tgid").Or(thread) }

var (
	containerID = regexp.MustCompile(`[-/]([0-9a-f]{12})[0-9a-f]{52}\b`)
	slurmJobID  = regexp.MustCompile(`/job_(\d+)\b`)
)

// Program reads what a process was started as, with its secrets masked.
func (f *FS) Program(stat Stat) *sample.Program {
	p := &sample.Program{
		ProcessID: stat.ProcessID, Name: stat.Name, UID: f.status(stat.PID, "Uid").Or(-1),
		Started: f.booted.Add(time.Duration(stat.StartTicks) * tick),
	}
	p.User = f.userName(p.UID)
	raw, _ := readFile(f.path(stat.PID, "cmdline"))
	if len(bytes.Trim(raw, "\x00")) > 0 {
		args := strings.Split(strings.TrimRight(string(raw), "\x00 "), "\x00")
		p.Args = sanitize.Args(args[:min(len(args), maxArgs)])
		for i, arg := range p.Args {
			p.Args[i] = strings.Clone(sanitize.Clip(arg, maxArgBytes))
		}
	}
	p.Vars, p.VarsAccess = f.vars(stat.PID)
	cgroups, _ := readFile(f.path(stat.PID, "cgroup"))
	if id := containerID.FindSubmatch(cgroups); id != nil {
		p.Container = string(id[1])
	}
	if id := slurmJobID.FindSubmatch(cgroups); id != nil {
		p.SlurmJob = string(id[1])
	}
	return p
}

func (f *FS) vars(pid int) (sample.Vars, sample.VarsAccess) {
	raw, err := readFile(f.path(pid, "environ"))
	if err != nil {
		return nil, sample.VarsDenied
	}
	zeroed := bytes.HasPrefix(raw, []byte{0}) || bytes.HasSuffix(raw, []byte{0, 0, 0})
	if zeroed {
		return nil, sample.VarsWiped
	}
	var vars sample.Vars
	for entry := range bytes.SplitSeq(raw, []byte{0}) {
		if name, value, ok := bytes.Cut(entry, []byte("=")); ok && launcher.Keeps(string(name)) {
			if vars == nil {
				vars = sample.Vars{}
			}
			vars[sanitize.Clean(string(name))] = sanitize.Clip(sanitize.Variable(string(name), string(value)), maxArgBytes)
		}
	}
	return vars, sample.VarsRead
}

// Children lists the processes that a process's main thread started, which is the one that most launchers use.
// It returns false on a kernel that keeps no such list.
func (f *FS) Children(pid int) ([]int, bool) { return f.childrenOfThread(pid, strconv.Itoa(pid)) }

// AllChildren lists the processes that any of a process's threads started. It costs a read for each thread.
func (f *FS) AllChildren(pid int) (all []int, listed bool) {
	threads, _ := os.ReadDir(f.path(pid, "task"))
	for _, thread := range threads {
		pids, ok := f.childrenOfThread(pid, thread.Name())
		all = append(all, pids...)
		listed = listed || ok
	}
	return all, listed
}

func (f *FS) childrenOfThread(pid int, thread string) ([]int, bool) {
	text, err := readFile(f.path(pid, "task", thread, "children"))
	var pids []int
	for field := range bytes.FieldsSeq(text) {
		if child, err := strconv.Atoi(string(field)); err == nil {
			pids = append(pids, child)
		}
	}
	return pids, err == nil
}

// Self returns the pid of this process, as this /proc counts it.
func (f *FS) Self() int {
	self, _ := f.proc.Self()
	return self.PID
}

// PIDs lists every visible process.
func (f *FS) PIDs() []int {
	all, _ := f.proc.AllProcs()
	pids := make([]int, len(all))
	for i, p := range all {
		pids[i] = p.PID
	}
	return pids
}

// OpensGPU reports whether a process holds /dev/nvidia*. It is unknown where that cannot be tested.
func (f *FS) OpensGPU(pid int) opt.Value[bool] {
	if _, err := os.Stat(filepath.Join(f.root, "dev", "nvidiactl")); err != nil {
		return opt.Value[bool]{}
	}
	entries, err := os.ReadDir(f.path(pid, "fd"))
	opens := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		target, _ := os.Readlink(f.path(pid, "fd", entry.Name()))
		return strings.HasPrefix(target, "/dev/nvidia")
	})
	return opt.If(opens, err == nil)
}
