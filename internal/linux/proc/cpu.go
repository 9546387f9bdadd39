package proc

import (
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// onlineCPUs counts the machine's, whatever ddptop itself may run on.
func (f *FS) onlineCPUs() opt.Value[int] {
	count := sample.ParseCPUSet(readLine(filepath.Join(f.root, "sys/devices/system/cpu/online"))).Count()
	return opt.If(count, count > 0)
}

// Affinity is empty if it cannot be read. It may block, and is safe in a goroutine of its own.
func (f *FS) Affinity(pid int) sample.CPUSet {
	status, _ := readFile(f.path(pid, "status"))
	return sample.ParseCPUSet(lineAfter(status, "Cpus_allowed_list:"))
}

// CPUQuota returns the tightest quota of a process's cgroups, and a number for the cgroup that sets it. Of equal
// ones it takes the outermost, which most processes share. It may block, and is safe in a goroutine of its own.
func (f *FS) CPUQuota(pid int) (percent opt.Value[int], id uint32) {
	group := f.Cgroup(pid, "cpu")
	for _, folder := range group.Folders {
		own, limited := quotaPercentIn(folder, group.V1).Get()
		if limited && own <= percent.Or(own) {
			percent = opt.Of(own)
			id = crc32.ChecksumIEEE([]byte(folder))
		}
	}
	return percent, id
}

// quotaPercentIn is unknown where there is no quota, which version 1 writes as -1 and version 2 as "max".
func quotaPercentIn(folder string, v1 bool) opt.Value[int] {
	var quota, period string
	if v1 {
		quota = readLine(folder + "/cpu.cfs_quota_us")
		period = readLine(folder + "/cpu.cfs_period_us")
	} else {
		quota, period, _ = strings.Cut(readLine(folder+"/cpu.max"), " ")
	}
	quotaMicros, _ := strconv.Atoi(quota)
	periodMicros, _ := strconv.Atoi(period)
	if quotaMicros <= 0 || periodMicros <= 0 {
		return opt.Value[int]{}
	}
	return opt.Of(max(100*quotaMicros/periodMicros, 1))
}
