package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func describeOutputs(s sample.Sample) string {
	var parts []string
	for _, o := range s.Outputs {
		part := fmt.Sprint(o.PIDs, " ", o.Source, " ", o.Path[strings.LastIndexByte(o.Path, '/')+1:])
		if progress, known := o.Progress.Get(); known {
			part += fmt.Sprint(" step ", progress.Step.Or(-1))
		}
		parts = append(parts, strings.TrimSpace(part))
	}
	return strings.Join(parts, ", ")
}

func (h *host) awaitOutputs(want string) {
	h.t.Helper()
	testnode.Eventually(h.t, func() error {
		if got := describeOutputs(h.look()); got != want {
			return fmt.Errorf("the outputs are %q, not %q", got, want)
		}
		return nil
	})
}

func (h *host) descriptorsOn(name string) (count int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == h.Path(name) {
			count++
		}
	}
	return count
}

func (h *host) awaitClosed(name string) {
	h.t.Helper()
	testnode.Eventually(h.t, func() error {
		if h.descriptorsOn(name) > 0 {
			return fmt.Errorf("%s is still open", name)
		}
		return nil
	})
}

// printTo points both streams of processes at a file.
func (h *host) printTo(name string, pids ...int) {
	h.print(name, "")
	for _, pid := range pids {
		h.Link(fmt.Sprint("proc/", pid, "/fd/1"), h.Path(name))
		h.Link(fmt.Sprint("proc/", pid, "/fd/2"), h.Path(name))
	}
}

func (h *host) print(name, text string) {
	h.t.Helper()
	file, err := os.OpenFile(h.Path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		h.t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		h.t.Fatal(err)
	}
}

func step(n int) string { return fmt.Sprintf("epoch 1/10 step %d/900 loss 2.5\n", n) }

func TestFirstAndLastLookHaveTheProgress(t *testing.T) {
	h := newHost(t)
	h.holders = holders{rank0, rank1}
	h.printTo("log", agent, rank0, rank1)
	h.print("log", step(9)+step(10))
	expect(t, "first", describeOutputs(h.look()), "[20 30 31] file log step 10")
	expect(t, "descriptors", h.descriptorsOn("log"), 1)
	h.print("log", step(11))
	h.awaitOutputs("[20 30 31] file log step 11")
	h.print("log", step(12)+thisRun)
	h.exit(agent, rank0, rank1)
	expect(t, "last", describeOutputs(h.look()), "[20 30 31] file log step 12")
	expect(t, "after", describeOutputs(h.look()), "")
	h.awaitClosed("log")
}

func TestHolderWhoseOutputCannotBeReadIsListed(t *testing.T) {
	h := newHost(t)
	h.holders = holders{rank0, rank1}
	h.Link("proc/30/fd/2", os.DevNull)
	expect(t, "outputs", describeOutputs(h.look()), "[30 31]")
	expect(t, "read", h.lastWords().LogRead, false)
}

func TestStdoutAndStderrApart(t *testing.T) {
	for stderr, want := range map[string]string{"": "KeyError: on stdout", thisRun: strings.TrimSpace(thisRun)} {
		h := newHost(t)
		h.printTo("err", rank0)
		h.print("out", step(3)+step(4))
		h.Link("proc/30/fd/1", h.Path("out"))
		expect(t, "outputs", describeOutputs(h.look()), "[30] file err, [30] file out step 4")
		h.print("out", "KeyError: on stdout\n")
		h.print("err", stderr)
		expect(t, "log", strings.Join(h.lastWords().Log, "|"), want)
	}
}

func TestRotatedLogIsFollowed(t *testing.T) {
	h := newHost(t)
	h.printTo("log", rank0)
	h.look()
	h.printTo("next", rank0)
	h.print("next", step(6)+step(7))
	h.awaitOutputs("[30] file next step 7")
	h.awaitClosed("log")
}

func TestRestartedRanksInheritNeitherErrorNorProgress(t *testing.T) {
	const next = 32
	h := newHost(t)
	h.printTo("log", agent, rank0)
	h.look()
	h.print("log", step(49)+step(50)+earlierRun)
	h.exit(rank0)
	h.Add(rank(next))
	h.printTo("log", next)
	h.holders = holders{next}
	expect(t, "at the exit", describeOutputs(h.look()), "[20 30] file log step 50")
	expect(t, "after it", describeOutputs(h.look()), "[20 32] file log")
	h.exit(agent, next)
	exits := h.look().Exits
	expect(t, "exits", len(exits), 2)
	for _, exit := range exits {
		expect(t, "errors", strings.Join(exit.Log, ""), "")
	}
}
