package local

import (
	"context"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
)

// BenchmarkStacks samples 8 real gloo ranks that never pause. Each iteration has a second with the sampler and one
// without, in turns, so that drift cancels. Give it -benchtime 300x on an idle machine to resolve a percent.
func BenchmarkStacks(b *testing.B) {
	var driver holders
	for _, rank := range testnode.New(b, 0).Train(8, "python", "train.py", "race", "8").Children {
		driver = append(driver, rank.PID)
	}
	fs, err := proc.Open("/")
	if err != nil {
		b.Fatal(err)
	}
	c := New(&driver, fs)
	ended, end := context.WithCancel(b.Context())
	end()
	c.WatchStacks(ended)
	c.AwaitStacks() // so that attaching is left out
	c.Sample(time.Now)
	steps := func() int64 {
		info, err := os.Stat(fmt.Sprintf("/proc/%d/cwd/steps", driver[0]))
		if err != nil {
			b.Fatal(err)
		}
		return info.Size()
	}
	stepsPerSecond := func(during func()) float64 {
		began, before := time.Now(), steps()
		during()
		return float64(steps()-before) / time.Since(began).Seconds()
	}
	var spent time.Duration
	sampleForASecond := func() {
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		before := cpuTime()
		c.stacks.sampler.run(ctx)
		spent += cpuTime() - before
	}
	var rateSum, lossSum, lossSquares float64
	for b.Loop() {
		with := stepsPerSecond(sampleForASecond)
		without := stepsPerSecond(func() { time.Sleep(time.Second) })
		rateSum += without
		lossSum += without - with
		lossSquares += (without - with) * (without - with)
	}
	pairs, reads := float64(b.N), float64(len(c.stacks.take()))
	rate, loss := rateSum/pairs, lossSum/pairs
	// A second that starts afresh has fewer rounds than one in a long run, so the cost is scaled to the usual count.
	usualReads := float64(len(driver)) / meanStackPeriod.Seconds()
	b.ReportMetric(spent.Seconds()*1000/reads*usualReads, "cpu-ms/s")
	b.ReportMetric(reads/pairs, "reads/s")
	b.ReportMetric(rate, "steps/s")
	b.ReportMetric(100*loss/rate, "%-slower")
	b.ReportMetric(100*math.Sqrt((lossSquares/pairs-loss*loss)/pairs)/rate, "%-standard-error")
}
