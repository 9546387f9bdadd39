package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Any goroutine may call what is in this file. All of it may block, and is safe to abandon.

// Stream is the descriptor of one of a process's two outputs.
type Stream string

// The streams.
const (
	Stdout Stream = "1"
	Stderr Stream = "2"
)

// FileID names a file, a pipe or a terminal. It is zero for none.
type FileID struct{ Device, Inode uint64 }

// Outlet is where a stream ends up. It is zero where that is nowhere that can be read.
type Outlet struct {
	ID     FileID
	Source sample.OutputSource
	// File is nil for a pane. The receiver closes it.
	File *os.File
	Pane Pane
	// Relayed is true where other processes carry the text there, so that it arrives a little late.
	Relayed bool
}

// Pane is the tmux pane that a process's variables name.
type Pane struct {
	Socket, ID string
}

const (
	maxAncestors = 32
	maxRelays    = 8
	// RunLogName is that of the memfd in which the relay of `ddptop run` keeps what a job prints.
	RunLogName = "ddptop-output"
	runLogLink = "/memfd:" + RunLogName + " (deleted)"
)

var (
	// copiers pass on all of their input as it is. Behind a filter such as grep, a missing error would prove nothing.
	copiers = []string{"tee", "cat", "pv"}
	// forwarders print what their descendants write.
	forwarders = []string{"mpirun", "mpiexec", "orterun", "prterun", "mpiexec.hydra"}
)

// StreamID names what a process's stream is open on.
func (f *FS) StreamID(pid int, stream Stream) FileID {
	id, _ := Identify(f.path(pid, "fd", string(stream)))
	return id
}

// FindOutlet follows a process's stream through pipes and terminals.
func (f *FS) FindOutlet(pid int, stream Stream) Outlet { return f.follow(pid, stream, maxRelays) }

func (f *FS) follow(pid int, stream Stream, relaysLeft int) Outlet {
	if outlet := f.fileOutlet(pid, string(stream)); outlet.File != nil || relaysLeft == 0 {
		return outlet
	}
	target, _ := os.Readlink(f.path(pid, "fd", string(stream)))
	isTerminal := strings.HasPrefix(target, "/dev/pts/")
	if !isTerminal && !strings.HasPrefix(target, "pipe:") {
		return Outlet{}
	}
	outlet := f.followRelay(pid, stream, target, relaysLeft-1)
	if outlet.Source == "" && isTerminal {
		outlet = f.terminalOutlet(pid, stream)
	}
	outlet.Relayed = true
	return outlet
}

// followRelay goes on from the process that reads a pipe or a terminal.
func (f *FS) followRelay(pid int, stream Stream, target string, relaysLeft int) Outlet {
	line := f.lineage(pid)
	if copier, found := f.findCopier(line, target); found {
		named, rest := f.teeFiles(copier)
		if outlet := f.fileOutlet(copier.PID, named...); outlet.File != nil {
			return outlet
		}
		if outlet := f.fileOutlet(copier.PID, slices.Concat([]string{string(Stdout)}, rest)...); outlet.File != nil {
			return outlet
		}
		return f.follow(copier.PID, Stdout, relaysLeft)
	}
	above := slices.IndexFunc(line, func(s Stat) bool { return s.Name == "slurmstepd" || slices.Contains(forwarders, s.Name) })
	if above < 1 {
		return Outlet{}
	}
	task := line[above-1].PID
	for _, given := range []Stream{stream, Stdout, Stderr} { // one may have been pointed at the other since
		link, _ := os.Readlink(f.path(task, "fd", string(given)))
		switch {
		case link != target:
		case line[above].Name == "slurmstepd":
			return f.slurmOutlet(task, given, relaysLeft)
		default:
			return f.follow(line[above].PID, given, relaysLeft)
		}
	}
	return Outlet{}
}

// fileOutlet opens the first of a process's descriptors that writes to a regular file.
func (f *FS) fileOutlet(pid int, descriptors ...string) Outlet {
	for _, descriptor := range descriptors {
		if file, err := f.openWritten(pid, descriptor); err == nil {
			return OutletOf(file)
		}
	}
	return Outlet{}
}

// OutletOf takes a regular file that is open for reading.
func OutletOf(file *os.File) Outlet {
	id, _ := Identify(linkTo(file))
	if file.Name() == runLogLink {
		return Outlet{ID: id, Source: sample.FromRun, File: file, Relayed: true}
	}
	return Outlet{ID: id, Source: sample.FromFile, File: file}
}

// PathOf returns where an open file is now, which rotation changes.
func PathOf(file *os.File) string {
	path, _ := os.Readlink(linkTo(file))
	return path
}

func linkTo(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// lineage returns a process and its ancestors, the nearest first.
func (f *FS) lineage(pid int) []Stat {
	var line []Stat
	for pid > 0 && len(line) < maxAncestors {
		stat := f.stat(pid)
		if stat.Err != nil {
			break
		}
		line = append(line, stat.Stat)
		pid = stat.Parent
	}
	return line
}

// descriptors returns those of a process whose target passes a test.
func (f *FS) descriptors(pid int, passes func(target string) bool) []string {
	entries, _ := os.ReadDir(f.path(pid, "fd"))
	var found []string
	for _, entry := range entries {
		if target, err := os.Readlink(f.path(pid, "fd", entry.Name())); err == nil && passes(target) {
			found = append(found, entry.Name())
		}
	}
	return found
}

// teeFiles returns the descriptors of the files that tee's command line names, and the rest, of which one may be
// a named file behind a link. It inherits whatever its shell had open, such as a lock file.
func (f *FS) teeFiles(copier Stat) (named, rest []string) {
	command, _ := readFile(f.path(copier.PID, "cmdline"))
	args := strings.Split(strings.TrimRight(string(command), "\x00"), "\x00")[1:]
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if copier.Name != "tee" || len(args) == 0 {
		return nil, nil
	}
	isNamed := func(target string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return filepath.Base(arg) == filepath.Base(target) })
	}
	isStandard := func(descriptor string) bool { return len(descriptor) == 1 && descriptor <= string(Stderr) }
	rest = f.descriptors(copier.PID, func(target string) bool { return !isNamed(target) })
	return slices.DeleteFunc(f.descriptors(copier.PID, isNamed), isStandard), slices.DeleteFunc(rest, isStandard)
}

// findCopier looks among the children and grandchildren of a lineage, where a shell puts it.
func (f *FS) findCopier(line []Stat, pipe string) (Stat, bool) {
	const maxLevels, maxChildren = 6, 64
	if !strings.HasPrefix(pipe, "pipe:") {
		return Stat{}, false
	}
	children := func(parent int) []int {
		pids, _ := f.Children(parent)
		return pids[max(len(pids)-maxChildren, 0):]
	}
	for _, ancestor := range line[:min(len(line), maxLevels)] {
		for _, child := range children(ancestor.PID) {
			for _, candidate := range append(children(child), child) {
				if input, _ := os.Readlink(f.path(candidate, "fd", "0")); input != pipe {
					continue
				}
				if stat := f.stat(candidate); slices.Contains(copiers, stat.Name) {
					return stat.Stat, true
				}
			}
		}
	}
	return Stat{}, false
}

// terminalOutlet finds the relay of `ddptop run`, or else the pane that the terminal may be.
func (f *FS) terminalOutlet(pid int, stream Stream) Outlet {
	line := f.lineage(pid)
	if server := slices.IndexFunc(line, func(s Stat) bool { return strings.HasPrefix(s.Name, "tmux") }); server >= 0 {
		line = line[:server] // what is above it has another terminal
	}
	for _, ancestor := range line {
		logs := f.descriptors(ancestor.PID, func(target string) bool { return target == runLogLink })
		if outlet := f.fileOutlet(ancestor.PID, logs...); outlet.File != nil {
			return outlet
		}
	}
	for _, ancestor := range line { // a rank that sets its title wipes its variables
		vars := f.environ(ancestor.PID)
		socket, _, _ := strings.Cut(vars["TMUX"], ",")
		if socket != "" && f.isOwnSocket(pid, socket) {
			return Outlet{ID: f.StreamID(pid, stream), Source: sample.FromTmux, Pane: Pane{socket, vars["TMUX_PANE"]}}
		}
	}
	return Outlet{}
}

// isOwnSocket reports whether a process and the socket that it names both belong to ddptop's user, and whether
// the path means the same to both.
func (f *FS) isOwnSocket(pid int, path string) bool {
	owner, err := f.credentials(pid)
	if err != nil || owner.uid != os.Geteuid() || !filepath.IsAbs(path) {
		return false
	}
	root, err := unix.Open(f.path(pid, "root"), pathOnly|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer closeAll(root)
	handle, err := resolveInRoot(root, path)
	if err != nil {
		return false
	}
	defer closeAll(handle)
	var info unix.Stat_t
	err = unix.Fstat(handle, &info)
	here, kind := Identify(path)
	return err == nil && kind == unix.S_IFSOCK && here == fileIDOf(&info) && int(info.Uid) == owner.uid
}

// environ returns all of a process's variables, unmasked. They must not reach a Sample.
func (f *FS) environ(pid int) map[string]string {
	raw, _ := readFile(f.path(pid, "environ"))
	vars := map[string]string{}
	for entry := range strings.SplitSeq(string(raw), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	return vars
}
