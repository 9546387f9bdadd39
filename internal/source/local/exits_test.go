package local

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/local/follow"
)

const earlierRun, thisRun = "RuntimeError: an earlier run, in a line that is the longer\n", "ValueError: this run\n"

func loggingHost(t *testing.T) *host {
	h := newHost(t)
	h.Write("log", earlierRun)
	if err := os.Chtimes(h.Path("log"), time.Time{}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	h.Link("proc/30/fd/2", h.Path("log"))
	h.Write("proc/30/cgroup", "0::/job\n")
	h.Write("sys/fs/cgroup/job/memory.events", "oom 1\noom_kill 1\n")
	h.look()
	return h
}

func (h *host) lastWords() sample.Exit {
	h.t.Helper()
	h.exit(rank0)
	exits := h.look().Exits
	if len(exits) != 1 {
		h.t.Fatalf("got exits %+v, want one", exits)
	}
	return exits[0]
}

func TestExitHoldsOnlyThisRunsErrors(t *testing.T) {
	want := []string{strings.TrimSpace(thisRun)}
	for name, test := range map[string]struct {
		log  string
		want []string
	}{
		"silent":    {earlierRun, nil},
		"appended":  {earlierRun + thisRun, want},
		"truncated": {thisRun, want},
		"long":      {earlierRun + "KeyError: long ago\n" + strings.Repeat(strings.Repeat("x", 99)+"\n", follow.EndingBytes/100+1) + thisRun, want},
	} {
		h := loggingHost(t)
		h.Write("log", test.log)
		exit := h.lastWords()
		expect(t, name+": read", exit.LogRead, true)
		expect(t, name, strings.Join(exit.Log, "|"), strings.Join(test.want, "|"))
	}
}

func TestErrorJustBeforeAttachingIsRead(t *testing.T) {
	h := newHost(t)
	h.Write("log", earlierRun+thisRun)
	h.Link("proc/30/fd/2", h.Path("log"))
	h.look()
	expect(t, "log", strings.Join(h.lastWords().Log, "|"), strings.TrimSpace(thisRun))
}

func TestErrorOfLongAgoIsNotWhyItEnded(t *testing.T) {
	h := loggingHost(t)
	h.Write("log", earlierRun+thisRun)
	h.lookAfter(logFreshFor + time.Minute)
	expect(t, "lines", len(h.lastWords().Log), 0)
}

func TestLogIsOpenedLaterAfterAStall(t *testing.T) {
	h := newHost(t)
	h.Write("log", "")
	h.Link("proc/30/fd/2", h.Path("log"))
	h.holders = nil
	h.look()
	h.holders = holders{rank0}
	release := h.Block("proc/30/status")
	expect(t, "outputs while it stalls", len(h.look().Outputs), 0)
	release()
	h.awaitOutputs("[30] file log")
	expect(t, "read", h.lastWords().LogRead, true)
}

func TestLogIsClosedWithItsProcess(t *testing.T) {
	h := loggingHost(t)
	expect(t, "descriptors", h.descriptorsOn("log"), 1)
	h.lastWords()
	h.awaitClosed("log")
}

func TestOnlyARecentOOMKillCounts(t *testing.T) {
	expect(t, "before ddptop started", loggingHost(t).lastWords().HostOOMKills, 0)
	for wait, want := range map[time.Duration]int{0: 2, slowPeriod: 2, 2 * killFreshFor: 0} {
		h := loggingHost(t)
		h.Write("sys/fs/cgroup/job/memory.events", "oom 3\noom_kill 3\n")
		if wait > 0 {
			h.lookAfter(slowPeriod)
			h.lookAfter(wait)
		}
		expect(t, wait.String()+" before", h.lastWords().HostOOMKills, want)
	}
}

func TestExitSaysThatDdptopStoppedIt(t *testing.T) {
	h := loggingHost(t)
	h.stops.Note(sample.ProcessID{PID: rank0, StartTicks: 30})
	expect(t, "stopped", h.lastWords().Stopped, true)
}
