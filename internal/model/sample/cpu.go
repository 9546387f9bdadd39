package sample

import (
	"math/bits"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// maxCPUs is the most that Linux can be built for.
const maxCPUs = 8192

// CPULimit is how much of its host's CPUs a process may use. The zero value is unknown.
type CPULimit struct {
	// Affinity is that of its main thread, which its forks inherit. It reflects cpusets too.
	Affinity CPUSet
	// QuotaPercent is the tightest quota of its cgroups, if one was seen. 100 is one core.
	QuotaPercent opt.Value[int]
	// QuotaID is equal for the processes of a host that share that quota.
	QuotaID uint32
}

// CPUSet is a set of a host's logical CPUs. The zero value is empty.
type CPUSet struct {
	bitmap string // so that sets can be compared and shared. Its last byte is never 0
}

// ParseCPUSet reads the kernel's list, such as "0-3,8". Anything else gives the empty set.
func ParseCPUSet(list string) CPUSet {
	var bitmap []byte
	next := 0
	for part := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || first < next || last < first || last >= maxCPUs {
			return CPUSet{}
		}
		bitmap = append(bitmap, make([]byte, last/8+1-len(bitmap))...)
		for cpu := first; cpu <= last; cpu++ {
			bitmap[cpu/8] |= 1 << (cpu % 8)
		}
		next = last + 1
	}
	return CPUSet{string(bitmap)}
}

// Count is the number of its CPUs.
func (s CPUSet) Count() int {
	count := 0
	for i := range len(s.bitmap) {
		count += bits.OnesCount8(s.bitmap[i])
	}
	return count
}

// Union returns the CPUs that are in either set.
func (s CPUSet) Union(other CPUSet) CPUSet {
	if len(s.bitmap) < len(other.bitmap) {
		s, other = other, s
	}
	bitmap := []byte(s.bitmap)
	for i := range len(other.bitmap) {
		bitmap[i] |= other.bitmap[i]
	}
	return CPUSet{string(bitmap)}
}

// Covers reports whether it has every CPU of another set.
func (s CPUSet) Covers(other CPUSet) bool {
	for i := range len(other.bitmap) {
		if i >= len(s.bitmap) || other.bitmap[i]&^s.bitmap[i] != 0 {
			return false
		}
	}
	return true
}

func (s CPUSet) has(cpu int) bool { return cpu/8 < len(s.bitmap) && s.bitmap[cpu/8]&(1<<(cpu%8)) != 0 }

// String gives the kernel's list, which taskset takes too.
func (s CPUSet) String() string {
	var parts []string
	for cpu := 0; cpu < 8*len(s.bitmap); cpu++ {
		if !s.has(cpu) {
			continue
		}
		first := cpu
		for s.has(cpu + 1) {
			cpu++
		}
		part := strconv.Itoa(first)
		if cpu > first {
			part += "-" + strconv.Itoa(cpu)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}
