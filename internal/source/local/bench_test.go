package local

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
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
			collector.WatchCPULimits()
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

// BenchmarkFlood follows a log that grows by 10 MB a second, every line of it a new step. Its figure is the CPU time
// of a whole look and of the reading apart from it, with the writing left out.
func BenchmarkFlood(b *testing.B) {
	for _, keepTails := range []bool{false, true} {
		b.Run(fmt.Sprint("tails=", keepTails), func(b *testing.B) {
			node := testnode.New(b, 0)
			var driver holders
			for _, rank := range node.StartInShell(`exec "$@" >>log 2>&1`, testnode.Torchrun(8, "train.py")).Children {
				driver = append(driver, rank.PID)
			}
			log, err := os.OpenFile(filepath.Join(node.Dir, "log"), os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				b.Fatal(err)
			}
			defer log.Close()
			fs, err := proc.Open("/")
			if err != nil {
				b.Fatal(err)
			}
			collector, now := New(&driver, fs), time.Now()
			collector.ReadOutputs(keepTails)
			clock := func() time.Time { now = now.Add(time.Second); return now }
			collector.Sample(clock)
			var spent time.Duration
			var text []byte
			steps, current := 0, 0
			for b.Loop() {
				for text = text[:0]; len(text) < 10e6; steps++ {
					text = append(text, "2026-03-02 22:10:00 INFO epoch 3/10 step "...)
					text = append(strconv.AppendInt(text, int64(steps), 10), " loss 2.5123 lr 0.0003\n"...)
				}
				size, _ := log.Seek(0, io.SeekEnd)
				_ = unix.Fallocate(int(log.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, size-sample.MiB) // to spare the disk
				if _, err := log.Write(text); err != nil {
					b.Fatal(err)
				}
				before := cpuTime()
				collector.Sample(clock)
				collector.outputs.reader.awaitIdle(time.Minute)
				spent += cpuTime() - before
				if progress, _ := collector.outputs.outputs()[0].Progress.Get(); progress.Step.Or(0) == steps-1 {
					current++
				}
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms/s")
			b.ReportMetric(100*float64(current)/float64(b.N), "%-of-looks-current")
		})
	}
}
