package local

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
)

// BenchmarkTick reads the real /proc for 8 ranks with 4 loader workers each. Its clock moves a second a tick,
// so the figure includes the reads that come only every few seconds. The driver's own time is left out.
func BenchmarkTick(b *testing.B) {
	for _, others := range []int{500, 5000} {
		b.Run(fmt.Sprint("others=", others), func(b *testing.B) {
			node := testnode.New(b, 0)
			job := testnode.Torchrun(8, "train.py")
			for _, rank := range job.Children {
				rank.WithLoaders(4)
			}
			node.Crowd(others)
			var driver holders
			for _, rank := range node.Start(job).Children {
				driver = append(driver, rank.PID)
			}
			fs, err := proc.Open("/")
			if err != nil {
				b.Fatal(err)
			}
			collector, now := New(&driver, fs), time.Now()
			collector.ReadOutputs(true)
			collector.WatchExits(&Stops{})
			collector.WatchRAM()
			clock := func() time.Time { now = now.Add(time.Second); return now }
			if found := len(collector.Sample(clock).Processes); found < len(job.Tree()) {
				b.Fatalf("found only %d processes", found)
			}
			before := cpuTime()
			for b.Loop() {
				collector.Sample(clock)
			}
			b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/tick")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
