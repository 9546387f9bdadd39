// Package doctor gathers what a bug report needs, and checks ddptop's figures against the real nvidia-smi's.
// It prints no command line and no host name.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/term"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/local"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// Exam is one run.
type Exam struct {
	Out     io.Writer
	Version string
	UTF8    bool
	// Timeout is how long the driver may take over one call.
	Timeout time.Duration
}

func (e Exam) section(title string) { _, _ = io.WriteString(e.Out, "\n"+title+"\n") }

func (e Exam) fact(name, value string) {
	_, _ = fmt.Fprintf(e.Out, "  %-16s %s\n", name, sanitize.Clean(value))
}

// Run prints all that it can. Its error is the driver's, if that is missing or hangs.
func (e Exam) Run(ctx context.Context) error {
	_, _ = fmt.Fprintf(e.Out, "ddptop %s, %s, %s/%s\n", e.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	e.terminal()
	fs := e.processes()
	e.section("Driver")
	began := time.Now()
	type opened struct {
		driver *gpu.Driver
		err    error
	}
	calls := &callLog{}
	got, answered := source.Await(&calls.pulse, e.Timeout, func() opened {
		driver, err := gpu.OpenTraced(calls.begin)
		return opened{driver, err}
	})
	if !answered {
		got.err = monitor.ErrNoAnswer
	}
	if got.err != nil {
		e.fact("start", got.err.Error())
		return got.err
	}
	e.fact("start", "took "+milliseconds(time.Since(began)))
	if fs == nil {
		return nil
	}
	var collector *local.Collector
	look := func() (sample.Sample, bool) {
		return source.Await(&calls.pulse, e.Timeout, func() sample.Sample {
			if collector == nil {
				collector = local.New(got.driver, fs)
			}
			s := collector.Sample(time.Now)
			s.SlowDriver = calls.pulse.EndLook()
			return s
		})
	}
	first, answered := look()
	if answered {
		e.describeLook(first)
	}
	e.section("NVML calls of one look")
	calls.write(e.Out)
	if !answered {
		return monitor.ErrNoAnswer
	}
	e.links(got.driver)
	return e.compare(ctx, first.SlowDriver, look)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (e Exam) terminal() {
	e.section("Terminal")
	width, height, err := term.GetSize(os.Stdout.Fd())
	e.fact("size", choose(err == nil, fmt.Sprintf("%dx%d", width, height), "stdout is no terminal"))
	setting := choose(os.Getenv("TMUX") != "", ", in tmux", "") + choose(os.Getenv("SSH_TTY") != "", ", over ssh", "")
	e.fact("TERM", cmp.Or(os.Getenv("TERM"), "unset")+setting)
	e.fact("colours", colorprofile.Env(os.Environ()).String())
	e.fact("characters", choose(e.UTF8, "UTF-8; these should be bars and dots: ▁▃▅▇ ⣀⠤⠒⠉", "ASCII, since the locale is not UTF-8"))
}

func (e Exam) processes() *proc.FS {
	e.section("Processes")
	fs, err := proc.Open("/")
	if err != nil {
		e.fact("/proc", err.Error())
		return nil
	}
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	host := fs.Host()
	_, listsChildren := fs.Children(fs.Self())
	e.fact("kernel", strings.TrimSpace(string(kernel)))
	e.fact("user", choose(os.Geteuid() == 0, "root", "not root, so other users' variables and logs are hidden"))
	e.fact("pid namespace", choose(host.InContainer, "a container's", "the host's"))
	e.fact("hidepid", choose(host.HidesPIDs, "yes", "no"))
	e.fact("child lists", choose(listsChildren, "yes", "no, so ranks that hold no GPU yet are not seen"))
	e.fact("/dev/nvidiactl", choose(fs.OpensGPU(fs.Self()).Known(), "yes", "no"))
	e.fact("cgroup OOM count", choose(fs.OOMCounter(fs.Self()).Kills().Known(), "yes", "no"))
	return fs
}

func (e Exam) describeLook(s sample.Sample) {
	e.fact("version", s.Host.Driver+", CUDA "+s.Host.CUDA)
	for _, g := range s.GPUs {
		resolved := 0
		for _, row := range g.Rows {
			if row.Owner != 0 {
				resolved++
			}
		}
		seen := fmt.Sprintf("%s, %s, %d found in /proc", g.Name, humanize.Count(len(g.Rows), "process"), resolved)
		if g.Denied {
			seen = "no permission"
		}
		e.fact(fmt.Sprint("GPU ", g.Index), cmp.Or(g.Err, seen))
	}
	tracker := ddp.NewTracker()
	tracker.Observe(s)
	state := tracker.State()
	for _, j := range state.Jobs {
		if !j.Lone {
			e.fact("job "+j.Label, j.Launcher+", "+humanize.Count(len(j.Ranks), "rank"))
		}
	}
	for _, limit := range state.Hosts[0].Limits {
		e.fact("limit", limit)
	}
}
