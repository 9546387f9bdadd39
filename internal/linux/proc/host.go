package proc

import (
	"bufio"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// The kernel gives the first pid namespace this fixed number.
const hostPIDNamespace = "pid:[4026531836]"

// Host reads what /proc knows of the machine.
func (f *FS) Host() sample.Host {
	line := func(name string) string { return sanitize.Clean(readLine(f.dir + "/sys/kernel/" + name)) }
	namespace, err := os.Readlink(filepath.Join(f.root, "proc/self/ns/pid"))
	_, initErr := f.Stat(1)
	// WSL's init makes /run/WSL whatever the kernel.
	onWSL := strings.Contains(strings.ToLower(line("osrelease")), "microsoft") || f.has("run/WSL")
	return sample.Host{
		Name: line("hostname"), BootID: line("random/boot_id"), CPUs: f.onlineCPUs(),
		OnWSL: onWSL, InContainer: err == nil && namespace != hostPIDNamespace && (!onWSL || f.isContainerOnWSL()),
		HidesPIDs: initErr != nil && !errors.Is(initErr, ErrBlocked),
	}
}

// isContainerOnWSL tells a container from a distribution of WSL2, which has a pid namespace of its own too.
func (f *FS) isContainerOnWSL() bool {
	// These go first, since a distribution that was made from an image keeps its /.dockerenv.
	distributionMarks := []string{"run/WSL", "proc/sys/fs/binfmt_misc/WSLInterop"}
	if slices.ContainsFunc(distributionMarks, f.has) || os.Getenv("WSL_DISTRO_NAME") != "" {
		return false
	}
	containerMarks := []string{".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io", ".singularity.d"}
	cgroups, _ := readFile(f.dir + "/self/cgroup")
	return slices.ContainsFunc(containerMarks, f.has) || containerID.Match(cgroups)
}

func (f *FS) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.root, name))
	return err == nil
}

type cpuTicks struct{ busy, all int64 }

// Load reads the host's memory, and its CPU use since the previous call.
func (f *FS) Load() sample.Load {
	var load sample.Load
	memory, _ := readFile(f.dir + "/meminfo")
	total := numberAfter(memory, "MemTotal:")
	available := numberAfter(memory, "MemAvailable:")
	if total.Known() && available.Known() {
		load.RAMTotalBytes = opt.Of(int64(total.Or(0)) << 10)
		load.RAMUsedBytes = opt.Of(int64(total.Or(0)-available.Or(0)) << 10)
	}
	now := f.cpuTicks()
	if f.cpu.all > 0 && now.all > f.cpu.all {
		percent := int(100 * (now.busy - f.cpu.busy) / (now.all - f.cpu.all))
		load.CPUPercent = opt.Of(min(max(percent, 0), 100)) // the count of ticks spent waiting for I/O can go down
	}
	f.cpu = now
	return load
}

// cpuTicks reads one line of /proc/stat. procfs would parse a further line for each of hundreds of cores.
func (f *FS) cpuTicks() cpuTicks {
	const idle, ioWait, guest = 4, 5, 9
	file, err := os.Open(filepath.Join(f.root, "proc/stat"))
	if err != nil {
		return cpuTicks{}
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadString('\n')
	var ticks cpuTicks
	for column, field := range strings.Fields(line) {
		if n, err := strconv.ParseInt(field, 10, 64); err == nil && column < guest {
			ticks.all += n
			if column != idle && column != ioWait {
				ticks.busy += n
			}
		}
	}
	return ticks
}

// userName falls back on the number, as it does when a directory service is slow.
func (f *FS) userName(uid int) string {
	const timeout = 300 * time.Millisecond
	name, known := f.users[uid]
	if known || uid < 0 {
		return name
	}
	found, _ := deadline.Within(timeout, func() *user.User {
		found, _ := user.LookupId(strconv.Itoa(uid))
		return found
	})
	name = strconv.Itoa(uid)
	if found != nil {
		name = sanitize.Clean(found.Username)
	}
	f.users[uid] = name
	return name
}
