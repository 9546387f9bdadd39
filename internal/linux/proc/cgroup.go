package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const cgroupMounts = "sys/fs/cgroup"

// Cgroup is where one controller keeps its files for a process.
type Cgroup struct {
	// Folders are those of its cgroup and each ancestor that is in sight, the innermost first. In version 2 the inner
	// ones may lack the controller's files. There are none if its cgroup is out of sight.
	Folders []string
	// V1 is true where the files are those of version 1.
	V1 bool
}

// Cgroup finds a process's folders for a controller such as "memory" or "cpu". The read waits on a lock that all
// cgroups share, so it belongs in a goroutine of its own, and is safe there.
func (f *FS) Cgroup(pid int, controller string) Cgroup {
	text, _ := readFile(f.path(pid, "cgroup"))
	return f.cgroupIn(text, controller)
}

// cgroupIn takes the text of /proc/PID/cgroup. A controller that version 1 has mounted is in no other hierarchy.
func (f *FS) cgroupIn(text []byte, controller string) Cgroup {
	unified := ""
	for line := range strings.Lines(string(text)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		controllers, group := parts[1], parts[2]
		if slices.Contains(strings.Split(controllers, ","), controller) {
			return Cgroup{Folders: f.cgroupFolders(cgroupMounts+"/"+controller, group), V1: true}
		}
		if controllers == "" {
			unified = group
		}
	}
	if hybrid := cgroupMounts + "/unified"; f.has(hybrid) {
		return Cgroup{Folders: f.cgroupFolders(hybrid, unified)}
	}
	return Cgroup{Folders: f.cgroupFolders(cgroupMounts, unified)}
}

func (f *FS) cgroupFolders(mount, group string) []string {
	if group == "" || strings.HasPrefix(group, "/..") { // outside this cgroup namespace
		return nil
	}
	group = filepath.Join("/", group)
	if !f.has(mount + group) {
		// A container with no cgroup namespace sees the host's path for a cgroup that is mounted as its root.
		below, isBelow := strings.CutPrefix(group+"/", strings.TrimSuffix(f.mountedFrom(mount), "/")+"/")
		if !isBelow {
			return nil
		}
		group = filepath.Join("/", below)
	}
	var folders []string
	for {
		if f.has(mount + group) {
			folders = append(folders, filepath.Join(f.root, mount, group))
		}
		if group == "/" {
			return folders
		}
		group = filepath.Dir(group)
	}
}

// mountedFrom returns the path, within its file system, of what is mounted at a place.
func (f *FS) mountedFrom(mount string) string {
	const rootField, mountPointField = 3, 4
	if target, err := os.Readlink(filepath.Join(f.root, mount)); err == nil { // cpu is a link to cpu,cpuacct
		mount = filepath.Join(cgroupMounts, filepath.Base(target))
	}
	text, _ := os.ReadFile(f.dir + "/self/mountinfo")
	from := "/"
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) > mountPointField && fields[mountPointField] == "/"+mount {
			from = fields[rootField]
		}
	}
	return from
}
