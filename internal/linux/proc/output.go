package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// OpenStderr opens the file that a process's stderr goes to, directly or through tee. It returns nil for a
// terminal, a socket or a file of somebody else's. It may block on a stalled mount, and is safe to abandon.
func (f *FS) OpenStderr(pid int) *os.File {
	if file := openRegular(f.path(pid, "fd", "2")); file != nil {
		return file
	}
	pipe, _ := os.Readlink(f.path(pid, "fd", "2"))
	if !strings.HasPrefix(pipe, "pipe:") {
		return nil
	}
	tee, found := f.findTee(pid, pipe)
	if !found {
		return nil
	}
	for _, descriptor := range f.teeOutputs(tee) {
		if file := openRegular(f.path(tee, "fd", descriptor)); file != nil {
			return file
		}
	}
	return nil
}

// teeOutputs orders tee's descriptors: the files that its command line names, its stdout, then the rest, of
// which one may be a named file behind a link. It inherits whatever its shell had open, such as a lock file.
func (f *FS) teeOutputs(tee int) []string {
	command, _ := readFile(f.path(tee, "cmdline"))
	args := strings.Split(string(command), "\x00")
	entries, _ := os.ReadDir(f.path(tee, "fd"))
	var named, rest []string
	for _, entry := range entries {
		target, _ := os.Readlink(f.path(tee, "fd", entry.Name()))
		switch {
		case slices.Contains([]string{"0", "1", "2"}, entry.Name()):
		case slices.ContainsFunc(args, func(arg string) bool { return filepath.Base(arg) == filepath.Base(target) }):
			named = append(named, entry.Name())
		default:
			rest = append(rest, entry.Name())
		}
	}
	return slices.Concat(named, []string{"1"}, rest)
}

// findTee looks among the children and grandchildren of the process's ancestors, where a shell puts it.
func (f *FS) findTee(pid int, pipe string) (int, bool) {
	const maxLevels, maxChildren = 6, 64
	children := func(parent int) []int {
		pids, _ := f.Children(parent)
		return pids[max(len(pids)-maxChildren, 0):]
	}
	for range maxLevels {
		for _, child := range children(pid) {
			for _, candidate := range append(children(child), child) {
				if input, _ := os.Readlink(f.path(candidate, "fd", "0")); input != pipe {
					continue
				}
				if f.stat(candidate).Name == "tee" {
					return candidate, true
				}
			}
		}
		stat := f.stat(pid)
		if stat.Err != nil {
			break
		}
		pid = stat.Parent
	}
	return 0, false
}

func openRegular(path string) *os.File {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, _ := os.Open(path)
	return file
}

// OOMCounter is the file in which a process's cgroup counts the kernel's out-of-memory kills.
type OOMCounter string

// OOMCounter finds a process's counter, in either version of cgroups.
func (f *FS) OOMCounter(pid int) OOMCounter {
	text, _ := f.read(pid, "cgroup")
	var counter OOMCounter
	for line := range strings.Lines(string(text)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		controllers, group := parts[1], parts[2]
		switch {
		case slices.Contains(strings.Split(controllers, ","), "memory"): // version 1
			return f.nearestCounter("sys/fs/cgroup/memory", group, "memory.oom_control")
		case controllers == "": // version 2
			counter = f.nearestCounter("sys/fs/cgroup", group, "memory.events")
		}
	}
	return counter
}

// nearestCounter climbs from a cgroup to the first that has the file. A leaf may lack the memory controller,
// and a container may see the host's path for a cgroup that is mounted as its root.
func (f *FS) nearestCounter(mount, group, file string) OOMCounter {
	if strings.HasPrefix(group, "/..") { // outside this cgroup namespace
		return ""
	}
	group = filepath.Join("/", group)
	for {
		path := filepath.Join(f.root, mount, group, file)
		if _, err := os.Stat(path); err == nil {
			return OOMCounter(path)
		}
		if group == "/" {
			return ""
		}
		group = filepath.Dir(group)
	}
}

// Kills reads the count. It is unknown once the cgroup is gone.
func (c OOMCounter) Kills() opt.Value[int] {
	text, _ := readFile(string(c))
	return numberAfter(text, "\noom_kill ")
}
