package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/demo"
)

// BenchmarkManyHosts has the view watch one job on 128 simulated hosts, for 30 s an iteration. Each host's ssh is a cat.
func BenchmarkManyHosts(b *testing.B) {
	const hosts, warmUp, seconds = 128, 10, 30
	pipes := b.TempDir()
	login := loginNode(b, fmt.Sprintf(`while [ "$1" != -- ]; do shift; done; exec cat %q/"$2"`, pipes))
	var names []string
	var encoders []*recording.Encoder
	for i := range hosts {
		name := fmt.Sprintf("node%02d", i+1)
		names = append(names, name)
		encoders = append(encoders, recording.NewEncoder(openPipe(b, filepath.Join(pipes, name))))
	}
	prepared := login.Command()
	show := demo.Cluster(hosts + 1).Open(time.Now()) // its last host never answers
	show.History(func(...sample.Sample) {})
	send := func(looks int) {
		for range looks {
			look := show.Look(time.Now())
			for i, encoder := range encoders {
				if err := encoder.Encode(look[i]); err != nil {
					b.Fatal(err)
				}
			}
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		}
	}
	cmd := exec.Command(prepared.Path, "--hosts", strings.Join(names, ",")) // without the deadline
	cmd.Dir = prepared.Dir
	cmd.Env = prepared.Env
	pty := login.PTY(cmd)
	send(warmUp)
	pty.Expect("128 hosts")
	cpu := cpuTime(b, cmd.Process.Pid)
	for b.Loop() {
		send(seconds)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((cpuTime(b, cmd.Process.Pid)-cpu).Seconds()*1000/b.Elapsed().Seconds(), "cpu-ms/s")
	b.ReportMetric(statusMiB(b, cmd.Process.Pid, "VmHWM"), "peak-MiB")
}

// openPipe makes a named pipe. It is opened for reading too, or the call would wait for a reader.
func openPipe(b *testing.B, path string) *os.File {
	b.Helper()
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		b.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = pipe.Close() })
	return pipe
}
