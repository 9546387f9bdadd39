package proc

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// noLimitBytes is far above any real limit. Version 1 spells "none" as the largest multiple of the page size.
const noLimitBytes = 1 << 53

// RAMLimit is a cgroup that limits the memory of all that is below it.
type RAMLimit struct {
	Bytes  int64
	folder string
	v1     bool
}

// RAMLimits lists the limits on a process's cgroup and its ancestors. It is for a goroutine of its own, as Cgroup is.
func (f *FS) RAMLimits(pid int) []RAMLimit {
	cgroup := f.Cgroup(pid, "memory")
	file := "/memory.max"
	if cgroup.V1 {
		file = "/memory.limit_in_bytes"
	}
	var limits []RAMLimit
	var lowest int64 = noLimitBytes
	for _, folder := range cgroup.Folders {
		limit, err := strconv.ParseInt(readLine(folder+file), 10, 64) // version 2 spells "none" as "max"
		if err == nil && limit > 0 && limit < noLimitBytes {
			limits = append(limits, RAMLimit{limit, folder, cgroup.V1})
			lowest = min(lowest, limit)
		}
	}
	if !cgroup.V1 || len(cgroup.Folders) == 0 {
		return limits
	}
	// Version 1 also tells of a limit above a container's root. What is in sight is all that can be counted against it.
	stat, _ := readFile(cgroup.Folders[0] + "/memory.stat")
	if above, known := statField(stat, "hierarchical_memory_limit").Get(); known && above > 0 && above < lowest {
		limits = append(limits, RAMLimit{above, cgroup.Folders[len(cgroup.Folders)-1], true})
	}
	return limits
}

// Read sets against the limit what the kernel cannot take back. That leaves out page cache, which fills any limit.
// It may block.
func (l RAMLimit) Read() opt.Value[sample.Quota] {
	anonymous := "anon"
	others := []string{"shmem", "pagetables", "slab_unreclaimable"}
	if l.v1 {
		anonymous = "total_rss"
		others = []string{"total_shmem"}
	}
	stat, _ := readFile(l.folder + "/memory.stat")
	used, known := statField(stat, anonymous).Get()
	for _, name := range others {
		used += statField(stat, name).Or(0)
	}
	return opt.If(sample.Quota{UsedBytes: used, LimitBytes: l.Bytes}, known && used >= 0 && used < noLimitBytes)
}

func statField(stat []byte, name string) opt.Value[int64] {
	value, err := strconv.ParseInt(lineAfter(stat, name+" "), 10, 64)
	return opt.If(value, err == nil)
}

// SharedMemory reads /dev/shm as a process sees it, which only its owner may. The path leads through the process's
// root, which may be on a stalled mount: the call belongs in a goroutine of its own, and is safe there.
func (f *FS) SharedMemory(pid int) opt.Value[sample.Quota] {
	const tmpfsMagic = 0x01021994
	var mount unix.Statfs_t
	if unix.Statfs(f.path(pid, "root/dev/shm"), &mount) != nil || mount.Type != tmpfsMagic {
		return opt.Value[sample.Quota]{}
	}
	blockBytes := uint64(mount.Bsize)
	quota := sample.Quota{UsedBytes: int64((mount.Blocks - mount.Bfree) * blockBytes), LimitBytes: int64(mount.Blocks * blockBytes)}
	return opt.If(quota, quota.LimitBytes > 0 && quota.LimitBytes < noLimitBytes)
}
