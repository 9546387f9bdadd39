package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/linux/python"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// trainWithFault runs a real gloo job of two ranks, with one of train.py's faults on rank 1.
func trainWithFault(t *testing.T, fault string) (*testnode.Node, []*testnode.Proc) {
	t.Helper()
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if len(scope) > 0 && scope[0] != '0' && os.Geteuid() != 0 {
		t.Skip("Yama lets only an ancestor read stacks")
	}
	node := testnode.New(t, 2)
	job := node.Train(2, "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc_per_node=2", "train.py", fault)
	node.Place(job.Children, 20000)
	return node, job.Children
}

func expectRankOneIn(t *testing.T, node *testnode.Node, kind, function string) {
	t.Helper()
	doc := node.Follow().Until(kind, func(doc testnode.Doc) bool { return doc.Finding(kind).Kind != "" })
	places := doc.Finding(kind).Where
	if len(places) != 1 || places[0].Site == nil {
		t.Fatalf("want one place with a site, in:\n%s", doc)
	}
	expect(t, "rank and function", show(places[0].Rank)+" "+show(places[0].Site.Function), "1 "+function)
}

func TestARealStragglerIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	node, _ := trainWithFault(t, "straggle")
	node.GPUs[1].UtilPercent = 40
	expectRankOneIn(t, node, "straggler", "augment")
}

func TestARealHangInALoaderWorkerIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	node, ranks := trainWithFault(t, "hang")
	node.GPUs[0].UtilPercent, node.GPUs[0].Watts = 100, 120
	node.GPUs[1].UtilPercent, node.GPUs[1].Watts = 0, 110
	expectRankOneIn(t, node, "stall", "read_from_dead_mount")

	t.Run("py-spy sees the same stacks", func(t *testing.T) {
		pySpy := testnode.Need(t, "py-spy")
		for _, rank := range ranks {
			testnode.Eventually(t, func() error { // a rank that waits for its loader wakes now and then
				got, want := readStack(t, rank.PID), pySpyStack(t, pySpy, rank.PID)
				if len(want) == 0 || !slices.Equal(got, want) {
					return fmt.Errorf("got %v\nwant %v", got, want)
				}
				return nil
			})
		}
	})
}

func readStack(t *testing.T, pid int) []sample.Frame {
	t.Helper()
	fs, err := proc.Open("/")
	if err != nil {
		t.Fatal(err)
	}
	reader, err := python.Attach(pid, fs.Mapped(sample.ProcessID{PID: pid}))
	if err != nil {
		t.Fatal(err)
	}
	frames, _ := reader.Read(nil)
	return frames
}

func pySpyStack(t *testing.T, pySpy string, pid int) (frames []sample.Frame) {
	t.Helper()
	var threads []struct {
		Frames []struct {
			Name, Filename string
			Line           int
		}
	}
	dump, _ := exec.Command(pySpy, "dump", "--nonblocking", "--json", "--pid", strconv.Itoa(pid)).Output()
	if err := json.Unmarshal(dump, &threads); err != nil {
		t.Log("py-spy:", err)
	}
	for _, thread := range threads {
		if count := len(thread.Frames); count == 0 || thread.Frames[count-1].Name != "<module>" { // not the main one
			continue
		}
		for _, frame := range thread.Frames {
			frames = append(frames, sample.Frame{File: frame.Filename, Line: frame.Line, Function: frame.Name})
		}
	}
	return frames
}

// refuseMemoryReads answers process_vm_readv as Yama does, in whatever this test starts from now on.
func refuseMemoryReads(t *testing.T) {
	t.Helper()
	runtime.LockOSThread() // for good, so that the thread and its filter end with the test
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

func TestARefusalIsTriedOnceAndExplainedInOneLine(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	cmd := exec.Command(testnode.Need(t, "python3"), "-c", "print(flush=True); open(0).read()")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	_, _ = output.Read(make([]byte, 1))
	node.Hold(cmd.Process.Pid, 0, 20000)
	node.Hold(node.Start(testnode.Python("python", "actor.py")).PID, 1, 20000) // no Python but in name
	testnode.Binary(t)
	refuseMemoryReads(t)

	log := node.Dir + "/debug.log"
	stream, without := node.Follow("--debug", log), node.Follow("--no-stacks")
	mentionsStacks := func(doc testnode.Doc) bool { return strings.Contains(limits(doc), "stacks") }
	stream.Until("the limit", mentionsStacks)
	for range 30 {
		said := limits(stream.Until("a look", func(testnode.Doc) bool { return true }))
		expect(t, "limits about stacks", strings.Count(said, "stacks"), 1)
		expectText(t, said, "no permission to read the stacks of pid "+strconv.Itoa(cmd.Process.Pid)+" (python3),", "ddptop run", "sudo")
		expectNoText(t, limits(without.Until("a look", func(testnode.Doc) bool { return true })), "stacks")
	}
	logged, _ := os.ReadFile(log)
	expect(t, "tries", strings.Count(string(logged), fmt.Sprintf("attach=%d ", cmd.Process.Pid)), 1)
	expectNoText(t, limits(node.Look()), "stacks")
}
