package proc

import (
	"os"
	"path/filepath"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// OOMCounter is the file in which a process's cgroup counts the kernel's out-of-memory kills.
type OOMCounter string

// OOMCounter finds a process's counter, in the nearest cgroup that has the memory controller.
func (f *FS) OOMCounter(pid int) OOMCounter {
	text, _ := f.read(pid, "cgroup")
	cgroup := f.cgroupIn(text, "memory")
	file := "memory.events"
	if cgroup.V1 {
		file = "memory.oom_control"
	}
	for _, folder := range cgroup.Folders {
		path := filepath.Join(folder, file)
		if _, err := os.Stat(path); err == nil {
			return OOMCounter(path)
		}
	}
	return ""
}

// Kills reads the count. It is unknown once the cgroup is gone.
func (c OOMCounter) Kills() opt.Value[int] {
	text, _ := readFile(string(c))
	return numberAfter(text, "\noom_kill ")
}
