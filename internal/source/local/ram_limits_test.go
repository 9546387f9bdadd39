package local

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const v1NoLimit = "9223372036854771712\n"

func v2Stat(anon int) string {
	return fmt.Sprintf("anon %d\nfile 900\nshmem 5\nsec_pagetables 70\nanon_thp 3\ninactive_anon 8\n", anon-5)
}

// settledLook is taken once the reads that an earlier look began have ended.
func (h *host) settledLook(wait time.Duration) sample.Sample {
	h.lookAfter(wait)
	eventually(h.t, "the reads' end", h.collector.quotas.reader.rests)
	return h.look()
}

func TestTheTightestLimitOnRAM(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		cgroup string
		files  files
		want   string
	}{
		"Slurm's job, above its step and task": {"0::/job_8/step_0/task_0", files{
			"job_8/memory.max": "1000\n", "job_8/memory.stat": v2Stat(95),
			"job_8/step_0/memory.max": "1000\n", "job_8/step_0/memory.stat": v2Stat(60),
			"job_8/step_0/task_0/memory.max": "max\n", "job_8/step_0/task_0/memory.stat": v2Stat(30),
		}, "[{{95 1000} [30 31]}]"},
		"a larger limit with less room": {"0::/pod/app", files{
			"pod/memory.max": "2000\n", "pod/memory.stat": v2Stat(1900), "pod/app/memory.max": "1000\n", "pod/app/memory.stat": v2Stat(60),
		}, "[{{1900 2000} [30 31]}]"},
		"inside a cgroup namespace": {"0::/", files{"memory.max": "1000\n", "memory.stat": v2Stat(95)}, "[{{95 1000} [30 31]}]"},
		"no limit":                  {"0::/a", files{"a/memory.max": "max\n", "a/memory.stat": v2Stat(95)}, "[]"},
		"no usage":                  {"0::/a", files{"a/memory.max": "1000\n"}, "[]"},
		"version 1, beside version 2": {"4:memory:/job/step\n0::/", files{
			"memory/memory.limit_in_bytes": v1NoLimit, "memory/job/step/memory.limit_in_bytes": v1NoLimit,
			"memory/job/memory.limit_in_bytes": "1000\n", "memory/job/memory.stat": "rss 1\ntotal_cache 900\ntotal_rss 90\ntotal_shmem 5\n",
		}, "[{{95 1000} [30 31]}]"},
		"version 1, with no limit": {"4:memory:/", files{
			"memory/memory.limit_in_bytes": v1NoLimit, "memory/memory.stat": "hierarchical_memory_limit " + v1NoLimit + "total_rss 90\n",
		}, "[]"},
		"version 1, limited out of sight": {"4:memory:/", files{
			"memory/memory.limit_in_bytes": v1NoLimit, "memory/memory.stat": "hierarchical_memory_limit 1000\ntotal_rss 90\n",
		}, "[{{90 1000} [30 31]}]"},
	} {
		h := newHost(t)
		h.holders = holders{rank0, rank1}
		for _, pid := range h.holders {
			h.Write(fmt.Sprintf("proc/%d/cgroup", pid), c.cgroup+"\n")
		}
		for path, text := range c.files {
			h.Write("sys/fs/cgroup/"+path, text)
		}
		if got := fmt.Sprint(h.settledLook(time.Second).Cgroups); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestUsageAndLimitAreReadAgain(t *testing.T) {
	h := newHost(t)
	h.Write(fmt.Sprintf("proc/%d/cgroup", rank0), "0::/\n")
	for _, quota := range []sample.Quota{{UsedBytes: 95, LimitBytes: 1000}, {UsedBytes: 500, LimitBytes: 2000}} {
		h.Write("sys/fs/cgroup/memory.max", fmt.Sprintln(quota.LimitBytes))
		h.Write("sys/fs/cgroup/memory.stat", v2Stat(int(quota.UsedBytes)))
		if got, _ := h.settledLook(limitsPeriod).Cgroups.Of(rank0); got != quota {
			t.Errorf("got %v, want %v", got, quota)
		}
	}
}

func TestALimitOnRAMStandsBetweenLooksThatAreFarApart(t *testing.T) {
	h := newHost(t)
	h.Write(fmt.Sprintf("proc/%d/cgroup", rank0), "0::/\n")
	h.Write("sys/fs/cgroup/memory.max", "1000\n")
	h.Write("sys/fs/cgroup/memory.stat", v2Stat(95))
	h.look()
	for look := range 4 {
		eventually(t, "the reads' end", h.collector.quotas.reader.rests)
		if _, known := h.lookAfter(5 * time.Minute).Cgroups.Of(rank0); !known {
			t.Errorf("look %d has no limit", look)
		}
	}
}

// BenchmarkRAMLimits is for 8 ranks with 8 workers each, on a clock that moves a second a tick. It reads this
// machine's own /dev/shm and cgroups, and so no usage where those have no limit.
func BenchmarkRAMLimits(b *testing.B) {
	node := testnode.New(b, 0)
	job := testnode.Torchrun(8, "train.py")
	for _, rank := range job.Children {
		rank.WithLoaders(8)
	}
	var driver holders
	for _, rank := range node.Start(job).Children {
		driver = append(driver, rank.PID)
	}
	fs, err := proc.Open("/")
	if err != nil {
		b.Fatal(err)
	}
	collector := New(&driver, fs)
	s := collector.Sample(time.Now)
	before := cpuTime()
	for b.Loop() {
		s = sample.Sample{Time: s.Time.Add(time.Second), Processes: s.Processes}
		collector.quotas.schedule(&s, collector.followed)
		collector.quotas.fillIn(&s)
		collector.quotas.reader.awaitIdle(time.Minute)
	}
	b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/s")
	b.ReportMetric(float64(len(s.Cgroups)), "limits")
}

func TestSharedMemoryIsReadThroughTheHoldersRoot(t *testing.T) {
	var own unix.Statfs_t
	if unix.Statfs("/dev/shm", &own) != nil || own.Type != unix.TMPFS_MAGIC {
		t.Skip("skipped: there is no /dev/shm")
	}
	h := newHost(t)
	h.holders = holders{rank0, rank1}
	h.Link(fmt.Sprintf("proc/%d/root", rank0), "/")
	pools := h.settledLook(time.Second).SharedMemory
	if got, _ := pools.Of(rank0); got.LimitBytes != int64(own.Blocks)*own.Bsize {
		t.Errorf("got %v, want %d blocks", got, own.Blocks)
	}
	if got, known := pools.Of(rank1); known {
		t.Errorf("a root that cannot be read gave %v", got)
	}
}
