package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// These run the built binary at 120x40, on 8 GPUs beside 500 other processes. The stand-in answers at once,
// so a real driver's time comes on top.

func BenchmarkFirstFrame(b *testing.B) {
	node, _ := sickJob(b)
	node.Crowd(500)
	node.Run("--version") // builds it
	var waited time.Duration
	for b.Loop() {
		pty := node.PTY(node.Command())
		waited += pty.Expect("train.py").Sub(pty.Started)
		pty.Close()
		pty.Wait()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waited.Seconds()*1000/float64(b.N), "ms/first-frame")
}

// BenchmarkLiveView takes 20 s an iteration. A tick is a look, a frame, and the idling until the next.
func BenchmarkLiveView(b *testing.B) {
	const warmUp, ticks = 2 * time.Second, 20
	node, _ := sickJob(b)
	node.Crowd(500)
	cmd := node.Command()
	node.PTY(cmd).Expect("train.py")
	time.Sleep(warmUp)
	before := cpuTime(b, cmd.Process.Pid)
	for b.Loop() {
		for tick := range ticks {
			node.Rows[tick%len(node.Rows)].MiB += 100 // so that frames differ
			node.Publish()
			time.Sleep(time.Second)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((cpuTime(b, cmd.Process.Pid)-before).Seconds()*1000/float64(b.N*ticks), "cpu-ms/tick")
	b.ReportMetric(peakMiB(b, cmd.Process.Pid), "peak-MiB")
}

func cpuTime(b *testing.B, pid int) time.Duration {
	b.Helper()
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &now); err != nil { // the id that clock_getcpuclockid(3) gives
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}

func peakMiB(b *testing.B, pid int) float64 {
	b.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		b.Fatal(err)
	}
	return kib / 1024
}
