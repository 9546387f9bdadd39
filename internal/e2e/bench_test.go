package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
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

// sideBySide runs a benchmark on ddptop, and on gpustat if that is on PATH.
func sideBySide(b *testing.B, ours, theirs []string, run func(b *testing.B, node *testnode.Node, args []string)) {
	b.Helper()
	for _, name := range []string{"ddptop", "gpustat"} {
		b.Run(name, func(b *testing.B) {
			node, _ := sickJob(b)
			node.Crowd(500)
			args := ours
			if name != "ddptop" {
				node.Binary, args = testnode.Need(b, name), theirs
			}
			run(b, node, args)
		})
	}
}

// train changes every GPU's load and every rank's memory, and lets a second pass.
func train(node *testnode.Node, noise *rand.Rand) {
	for i := range node.GPUs {
		node.GPUs[i].UtilPercent, node.GPUs[i].Watts = 88+noise.IntN(13), 560+noise.IntN(121)
	}
	for i, row := range node.Rows {
		if row.MiB > 1000 {
			node.Rows[i].MiB = row.MiB/1000*1000 + 2*noise.IntN(61)
		}
	}
	node.Publish()
	time.Sleep(time.Second)
}

// giveLinks gives every card the dearest links to read: 18 NVLinks, and PCIe counters of 32 bits.
func giveLinks(node *testnode.Node) {
	for i := range node.GPUs {
		node.GPUs[i].Links = testnode.Links{PCIeMBps: 700, NVLinks: 18, NVLinkMBps: 20_000}
	}
}

// BenchmarkLinks records two nodes of 8 GPUs at once, one with links and one without, for a minute an iteration.
func BenchmarkLinks(b *testing.B) {
	const seconds = 60
	linked, bare := testnode.New(b, 8), testnode.New(b, 8)
	giveLinks(linked)
	var pids []int
	for _, node := range []*testnode.Node{linked, bare} {
		cmd := node.Command("record")
		node.PTY(cmd)
		pids = append(pids, cmd.Process.Pid)
	}
	time.Sleep(3 * time.Second)
	excess := func() time.Duration { return cpuTime(b, pids[0]) - cpuTime(b, pids[1]) }
	before := excess()
	for b.Loop() {
		time.Sleep(seconds * time.Second)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((excess()-before).Seconds()*1000/seconds/float64(b.N), "cpu-ms/s")
}

// BenchmarkLiveView takes 30 s an iteration, with recording on.
func BenchmarkLiveView(b *testing.B) { benchmarkWatching(b) }

func BenchmarkRecord(b *testing.B) { benchmarkWatching(b, "record") }

func benchmarkWatching(b *testing.B, ours ...string) {
	b.Helper()
	sideBySide(b, ours, []string{"-i", "1"}, func(b *testing.B, node *testnode.Node, args []string) {
		const warmUp, seconds = 5, 30
		giveLinks(node)
		cmd, noise := node.Command(args...), rand.New(rand.NewPCG(1, 2))
		pty := node.PTY(cmd)
		for range warmUp {
			train(node, noise)
		}
		cpu, bytes, lists := cpuTime(b, cmd.Process.Pid), len(pty.Output()), node.ListCalls()
		for b.Loop() {
			for range seconds {
				train(node, noise)
			}
		}
		elapsed := b.Elapsed().Seconds()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric((cpuTime(b, cmd.Process.Pid)-cpu).Seconds()*1000/elapsed, "cpu-ms/s")
		b.ReportMetric(statusMiB(b, cmd.Process.Pid, "VmHWM"), "peak-MiB")
		b.ReportMetric(float64(len(pty.Output())-bytes)/elapsed, "terminal-B/s")
		b.ReportMetric(float64(node.ListCalls()-lists)/elapsed, "lists/s")
	})
}

func BenchmarkOneLook(b *testing.B) {
	sideBySide(b, []string{"--once"}, nil, func(b *testing.B, node *testnode.Node, args []string) {
		node.Run(args...) // builds it
		for b.Loop() {
			if got := node.Run(args...); got.Code != 0 {
				b.Fatal(got)
			}
		}
	})
}

// BenchmarkSoak keeps one view open while jobs come and go, 10 s each. Run it with -benchtime 1h -timeout 0,
// and set its figures beside those of a short run.
func BenchmarkSoak(b *testing.B) {
	node, noise := testnode.New(b, 8), rand.New(rand.NewPCG(1, 2))
	node.Env = append(node.Env, "GOTRACEBACK=all")
	prepared := node.Command()
	cmd := exec.Command(prepared.Path) // without the deadline
	cmd.Dir, cmd.Env, cmd.SysProcAttr = prepared.Dir, prepared.Env, prepared.SysProcAttr
	pty := node.PTY(cmd)
	const jobsPerLog = 60
	jobs := 0
	for b.Loop() {
		job := node.StartInShell(`"$@" 2>>log`, testnode.Torchrun(8, "train.py"))
		node.Place(job.Children, 41000)
		node.Leak(job.Children)
		for range 8 {
			train(node, noise)
		}
		node.Print(job, "[rank1]: ValueError: no\n")
		node.Kill(job.Tree()...)
		time.Sleep(2 * time.Second)
		jobs++
		if jobs == 2 || jobs%jobsPerLog == 0 {
			b.Logf("%.1f MiB after %d jobs", statusMiB(b, cmd.Process.Pid, "VmRSS"), jobs)
		}
	}
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", cmd.Process.Pid))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(descriptors)), "descriptors")
	b.ReportMetric(statusMiB(b, cmd.Process.Pid, "VmRSS"), "MiB")
	_ = cmd.Process.Signal(syscall.SIGABRT) // the runtime lists its goroutines as it dies
	pty.Wait()
	time.Sleep(time.Second)
	b.ReportMetric(float64(strings.Count(pty.Output(), "\ngoroutine ")), "goroutines")
}

func cpuTime(b *testing.B, pid int) time.Duration {
	b.Helper()
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &now); err != nil { // the id that clock_getcpuclockid(3) gives
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}

func statusMiB(b *testing.B, pid int, field string) float64 {
	b.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		b.Fatal(err)
	}
	return kib / 1024
}
