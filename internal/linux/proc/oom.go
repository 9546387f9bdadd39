package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
)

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
