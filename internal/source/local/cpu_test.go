package local

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func (h *host) pin(pid int, list string) {
	h.Write(fmt.Sprintf("proc/%d/status", pid), fmt.Sprintf("Name:\tx\nTgid:\t%d\nCpus_allowed:\tff\nCpus_allowed_list:\t%s\nMems_allowed:\t1\n", pid, list))
}

// cpuLimitsAfter lets a reading be made, and returns the look that has it.
func (h *host) cpuLimitsAfter(wait time.Duration) (sample.Sample, string) {
	if h.collector == nil {
		h.look()
		h.collector.WatchCPULimits()
		h.collector.cpuLimits.reader.cpuClock = func() time.Duration { return 0 }
		h.lookAfter(slowPeriod)
	}
	h.lookAfter(wait)
	eventually(h.t, "the read's end", h.collector.cpuLimits.reader.rests)
	s := h.look()
	var limits []string
	for _, p := range s.Processes {
		if p.CPULimit != (sample.CPULimit{}) {
			limits = append(limits, fmt.Sprint(p.PID, " ", p.CPULimit.Affinity, " ", p.CPULimit.QuotaPercent.Or(-1)))
		}
	}
	return s, fmt.Sprint(limits)
}

func TestAffinityIsReadRarelyOfHoldersAndWorkers(t *testing.T) {
	h := newHost(t)
	h.Write("sys/devices/system/cpu/online", "0-31,64-95\n")
	h.pin(agent, "0-7")
	h.pin(rank0, "0-3")
	h.pin(loader, "0")
	expect := func(wait time.Duration, want string) {
		t.Helper()
		s, got := h.cpuLimitsAfter(wait)
		if got != want || s.Host.CPUs != opt.Of(64) {
			t.Fatalf("the limits are %s of %v CPUs, want %s of 64", got, s.Host.CPUs, want)
		}
	}
	expect(time.Second, "[30 0-3 -1 40 0 -1]")
	h.pin(loader, "0-3")
	expect(cpuLimitPeriod/2, "[30 0-3 -1 40 0 -1]")
	expect(cpuLimitPeriod/2, "[30 0-3 -1 40 0-3 -1]")
}

func TestTheTightestQuotaAmongAncestorsCounts(t *testing.T) {
	for name, c := range map[string]struct {
		cgroup  string
		files   map[string]string
		percent int
	}{
		"v2":           {"0::/pod/job", map[string]string{"pod/job/cpu.max": "400000 100000", "pod/cpu.max": "150000 100000"}, 150},
		"v2 inherited": {"0::/pod/job", map[string]string{"pod/job/cgroup.procs": "", "pod/cpu.max": "25000 50000"}, 50},
		"v2 container": {"0::/", map[string]string{"cpu.max": "200000 100000"}, 200},
		"v2 none":      {"0::/job", map[string]string{"job/cpu.max": "max 100000"}, -1},
		"damaged":      {"0::/job", map[string]string{"job/cpu.max": "5000 0"}, -1},
		"v1": {"5:cpuset:/\n4:cpu,cpuacct:/pod/job", map[string]string{
			"cpu/pod/job/cpu.cfs_quota_us": "-1", "cpu/pod/job/cpu.cfs_period_us": "100000",
			"cpu/pod/cpu.cfs_quota_us": "250000", "cpu/pod/cpu.cfs_period_us": "100000",
		}, 250},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.pin(rank0, "0-63")
			h.pin(loader, "0-63")
			h.Write(fmt.Sprintf("proc/%d/cgroup", rank0), c.cgroup+"\n")
			for file, text := range c.files {
				h.Write("sys/fs/cgroup/"+file, text+"\n")
			}
			_, got := h.cpuLimitsAfter(time.Second)
			if want := fmt.Sprintf("[30 0-63 %d 40 0-63 %[1]d]", c.percent); got != want {
				t.Errorf("the limits are %s, want %s", got, want)
			}
		})
	}
}

// BenchmarkCPULimits reads the real /proc and cgroups for 8 ranks with 8 workers each. An op is one period.
func BenchmarkCPULimits(b *testing.B) {
	fs, err := proc.Open("/")
	if err != nil {
		b.Fatal(err)
	}
	collector := New(&holders{}, fs)
	collector.WatchCPULimits()
	watch := collector.cpuLimits
	all := families{}
	self := sample.ProcessID{PID: os.Getpid()}
	for rank := range uint64(8) {
		all[sample.ProcessID{PID: self.PID, StartTicks: rank + 1}] = family{members: slices.Repeat([]sample.ProcessID{self}, 8)}
	}
	processes := slices.Repeat([]sample.Process{{Program: &sample.Program{ProcessID: self}}}, 72)
	now := time.Now()
	before := cpuTime()
	for b.Loop() {
		for range cpuLimitPeriod / time.Second {
			now = now.Add(time.Second)
			watch.schedule(all, now)
			watch.fillIn(processes)
			for !watch.reader.rests() {
				time.Sleep(5 * time.Millisecond)
			}
		}
	}
	b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N)/cpuLimitPeriod.Seconds(), "cpu-ms/s")
}
