// Package proc reads processes and the host from /proc. Of processes it remembers only the reads that have not
// answered, and the stat files that it keeps open.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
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
	reads  bounded
	slurm  slurmSearches

	statFiles statFiles
	// statBuffer goes with statFiles. On the stack, it would make the goroutine of each look grow.
	statBuffer [statBytes]byte
}

// Open takes "/", or a folder that is laid out like it.
func Open(root string) (*FS, error) {
	dir := filepath.Join(root, "proc")
	mounted, err := procfs.NewFS(dir)
	if err != nil {
		return nil, fmt.Errorf("reading /proc: %w", err)
	}
	f := &FS{root: root, dir: dir, proc: mounted, users: map[int]string{}, reads: newBounded(), statFiles: statFiles{}}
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
	text, _ := f.read(pid, "io")
	return parseIO(text)
}

func parseIO(text []byte) opt.Value[int64] {
	read, known := numberAfter(text, "rchar:").Get()
	return opt.If(int64(read+numberAfter(text, "wchar:").Or(0)), known)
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
func (f *FS) ProcessOf(thread int) int {
	status, _ := f.read(thread, "status")
	return numberAfter(status, "\nTgid:").Or(thread)
}

// Exists reports whether a pid names a visible process or thread. It costs one system call, and never blocks.
func (f *FS) Exists(pid int) bool { return syscall.Access(f.path(pid), syscall.F_OK) == nil }

var (
	containerID = regexp.MustCompile(`[-/]([0-9a-f]{12})[0-9a-f]{52}\b`)
	slurmJobID  = regexp.MustCompile(`/job_(\d+)\b`)
)

// Program reads what a process was started as, with its secrets masked. It returns false if a file did not
// answer, and then holds what the others gave.
func (f *FS) Program(stat Stat) (p *sample.Program, complete bool) {
	memory := "" // the folder of a thread that still has the process's memory
	if stat.Defunct {
		memory = f.livingThread(stat.PID)
	}
	status, statusErr := f.read(stat.PID, "status")
	raw, cmdlineErr := f.read(stat.PID, memory+"cmdline")
	environ, environErr := f.read(stat.PID, memory+"environ")
	cgroups, cgroupErr := f.read(stat.PID, "cgroup")
	folder, folderErr := f.readLink(stat.PID, memory+"cwd")
	p = &sample.Program{
		ProcessID: stat.ProcessID, Name: stat.Name, Defunct: stat.Defunct, UID: numberAfter(status, "\nUid:").Or(-1),
		Started: f.booted.Add(time.Duration(stat.StartTicks) * tick),
	}
	p.User = f.userName(p.UID)
	p.Folder = sanitize.ClippedLine(strings.TrimSuffix(folder, " (deleted)"), maxArgBytes)
	if len(bytes.Trim(raw, "\x00")) > 0 {
		args := strings.Split(strings.TrimRight(string(raw), "\x00 "), "\x00")
		p.Args = sanitize.Args(args[:min(len(args), maxArgs)])
		for i, arg := range p.Args {
			p.Args[i] = strings.Clone(sanitize.Clip(arg, maxArgBytes))
		}
	}
	switch {
	case errors.Is(environErr, ErrBlocked) || stat.Defunct && len(p.Args) == 0:
		p.VarsAccess = sample.VarsUnavailable
	case environErr != nil:
		p.VarsAccess = sample.VarsDenied
	default:
		p.Vars, p.VarsAccess = parseVars(environ)
	}
	if id := containerID.FindSubmatch(cgroups); id != nil {
		p.Container = string(id[1])
	}
	if id := slurmJobID.FindSubmatch(cgroups); id != nil {
		p.SlurmJob = string(id[1])
	}
	return p, !errors.Is(errors.Join(statusErr, cmdlineErr, environErr, cgroupErr, folderErr), ErrBlocked)
}

// FirstArg returns the first word of a command line as it is, or the kernel's name for a process that does not
// answer or is defunct. It is empty if there is no such process.
func (f *FS) FirstArg(pid int) string {
	raw, _ := f.read(pid, "cmdline")
	first, _, _ := bytes.Cut(raw, []byte{0})
	if len(first) > 0 {
		return string(first)
	}
	stat, _ := f.Stat(pid)
	return stat.Name
}

// livingThread returns "task/TID/" for a thread other than the main one, or "" if there is none.
func (f *FS) livingThread(pid int) string {
	threads, _ := os.ReadDir(f.path(pid, "task"))
	for _, thread := range threads {
		if thread.Name() != strconv.Itoa(pid) {
			return "task/" + thread.Name() + "/"
		}
	}
	return ""
}

func parseVars(raw []byte) (sample.Vars, sample.VarsAccess) {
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
// It returns false on a kernel that keeps no such list. Any goroutine may call it.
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
	if !f.has("dev/nvidiactl") {
		return opt.Value[bool]{}
	}
	opens, _ := f.reads.devices.GetFresh(pid, func() opt.Value[bool] { return f.opensGPU(pid) })
	return opens
}

func (f *FS) opensGPU(pid int) opt.Value[bool] {
	folder := "fd"
	entries, err := os.ReadDir(f.path(pid, folder))
	if len(entries) == 0 { // a main thread that has ended lists no files
		folder = f.livingThread(pid) + "fd"
		entries, err = os.ReadDir(f.path(pid, folder))
	}
	opens := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		target, _ := os.Readlink(f.path(pid, folder, entry.Name()))
		return strings.HasPrefix(target, "/dev/nvidia")
	})
	return opt.If(opens, err == nil)
}
