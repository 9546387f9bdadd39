package local

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func (h *host) setOwnMiB(pid, mib int) {
	const rollup = "00400000-7fff0000 ---p 00000000 00:00 0 [rollup]\nRss: 999999 kB\nPss: %d kB\nPss_Anon: 4 kB\n"
	h.Write(fmt.Sprintf("proc/%d/smaps_rollup", pid), fmt.Sprintf(rollup, mib<<10))
}

// expectOwnMiB takes a look, and then waits for the reads that it started.
func (h *host) expectOwnMiB(wait time.Duration, want string) {
	h.t.Helper()
	got := map[int]int64{}
	for _, p := range h.lookAfter(wait).Processes {
		if bytes, known := p.Usage.OwnBytes.Get(); known {
			got[p.PID] = bytes / sample.MiB
		}
	}
	if fmt.Sprint(got) != want {
		h.t.Fatalf("own MiB by pid: %v, want %s", got, want)
	}
	eventually(h.t, "the reads' end", h.collector.ram.reader.rests)
}

func newHostWatchingRAM(t *testing.T) *host {
	h := newHost(t)
	for _, pid := range []int{agent, rank0, loader, bystander} {
		h.setOwnMiB(pid, 200)
	}
	h.look()
	h.collector.WatchRAM()
	h.collector.ram.reader.cpuClock = func() time.Duration { return 0 }
	return h
}

func TestARankAndItsWorkersAreReadTogetherAndRarely(t *testing.T) {
	h := newHostWatchingRAM(t)
	h.expectOwnMiB(slowPeriod, "map[]")
	h.expectOwnMiB(time.Second, "map[30:200 40:200]")
	h.setOwnMiB(rank0, 300)
	h.expectOwnMiB(ramPeriod/2, "map[30:200 40:200]")
	h.expectOwnMiB(ramPeriod/2, "map[30:200 40:200]")
	h.expectOwnMiB(time.Second, "map[30:300 40:200]")

	h.exit(loader) // its share passes to the rank
	h.setOwnMiB(rank0, 500)
	h.expectOwnMiB(slowPeriod, "map[]")
	h.expectOwnMiB(time.Second, "map[30:500]")
}

func TestAFamilyThatIsReadInPartHasNoFigure(t *testing.T) {
	h := newHostWatchingRAM(t)
	h.Remove(fmt.Sprintf("proc/%d/smaps_rollup", loader))
	h.expectOwnMiB(slowPeriod, "map[]")
	h.expectOwnMiB(time.Second, "map[]")
}

func TestAReadingJustAfterAForkIsDropped(t *testing.T) {
	h := newHostWatchingRAM(t)
	h.expectOwnMiB(slowPeriod, "map[]")
	h.expectOwnMiB(ramPeriod-time.Second, "map[30:200 40:200]")
	h.Write(fmt.Sprintf("proc/%d/task/%[1]d/children", rank0), fmt.Sprint(loader, loader+1))
	h.setOwnMiB(rank0, 133)
	h.expectOwnMiB(time.Second, "map[30:200 40:200]")
	h.expectOwnMiB(time.Second, "map[]")
}

// BenchmarkRAM gives the cost of reading one GiB in small pages. Its clock then moves a second a tick through an
// hour of 8 ranks with 8 workers, each of that size, for what the budget lets through.
func BenchmarkRAM(b *testing.B) {
	const seconds = 3600
	memory, err := syscall.Mmap(-1, 0, int(sample.GiB), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(memory) }()
	_ = syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE) // it fails where there are no huge pages
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fs, err := proc.Open("/")
	if err != nil {
		b.Fatal(err)
	}
	before := cpuTime()
	for b.Loop() {
		fs.OwnBytes(os.Getpid())
	}
	perRead := (cpuTime() - before) / time.Duration(b.N)
	b.ReportMetric(perRead.Seconds()*1000, "cpu-ms/GiB")

	collector := New(&holders{}, fs)
	collector.WatchRAM()
	watch := collector.ram
	all := families{}
	for holder := range 8 {
		members := slices.Repeat([]sample.ProcessID{{PID: os.Getpid()}}, 9)
		all[sample.ProcessID{PID: holder}] = family{members: members, residentBytes: 9 * sample.GiB}
	}
	now := time.Now()
	before = cpuTime()
	for second := range seconds {
		watch.attach(nil, all, now.Add(time.Duration(second)*time.Second))
		for !watch.reader.rests() {
			time.Sleep(20 * time.Millisecond) // a brisker wait would be most of the figure
		}
	}
	b.ReportMetric((cpuTime()-before).Seconds()*1000/seconds, "cpu-ms/s")
}

// simulateRAMReads runs the budget for 8 ranks with 8 workers, each of one size. Nothing is read: each read is charged
// at ramCostPerGiB. It gives the highest mean cost since the start, from the first hour on, and the count of reads.
func simulateRAMReads(processBytes int64, span time.Duration) (maxMillisPerSecond float64, reads int) {
	const step = 10 * time.Second
	collector := &Collector{}
	collector.WatchRAM()
	reader := collector.ram.reader
	var spent time.Duration
	reader.cpuClock = func() time.Duration { return spent }
	cost := family{residentBytes: 9 * processBytes}.cost()
	tasks := map[sample.ProcessID]slowTask[ownBytes]{}
	for holder := range 8 {
		tasks[sample.ProcessID{PID: holder}] = slowTask[ownBytes]{period: ramRetryPeriod, urgent: true, cost: cost, read: func() ownBytes {
			spent += cost
			reads++
			return nil // so it stays urgent, which is the worst case
		}}
	}
	began := time.Now()
	for elapsed := time.Duration(0); elapsed <= span; elapsed += step {
		reader.schedule(began.Add(elapsed), tasks)
		reader.awaitIdle(time.Minute)
		if elapsed >= time.Hour {
			maxMillisPerSecond = max(maxMillisPerSecond, spent.Seconds()*1000/elapsed.Seconds())
		}
	}
	return maxMillisPerSecond, reads
}

var processSizesMiB = []int64{50, 1 << 10, 16 << 10, 200 << 10}

func TestRAMReadsKeepToTheirBudgetAtAnySize(t *testing.T) {
	for _, mib := range processSizesMiB {
		if cost, reads := simulateRAMReads(mib*sample.MiB, 6*time.Hour); cost >= 2 || reads == 0 {
			t.Errorf("processes of %d MiB: %d reads, and up to %.2f ms/s", mib, reads, cost)
		}
	}
}

// BenchmarkRAMSizes reports a simulated cost, at the rate that BenchmarkRAM measures.
func BenchmarkRAMSizes(b *testing.B) {
	const hours = 24
	for _, mib := range processSizesMiB {
		b.Run(fmt.Sprint(mib, "MiB"), func(b *testing.B) {
			for b.Loop() {
				cost, reads := simulateRAMReads(mib*sample.MiB, hours*time.Hour)
				b.ReportMetric(cost, "simulated-cpu-ms/s")
				b.ReportMetric(float64(reads)/hours, "reads/h")
			}
		})
	}
}
