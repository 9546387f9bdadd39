package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// errorsOf spells each GPU as "ok" or "lost".
func errorsOf(doc testnode.Doc) string {
	var states []string
	for _, g := range doc.GPUs {
		state := "ok"
		if g.Error != nil {
			state = "lost"
		}
		states = append(states, state)
	}
	return strings.Join(states, " ")
}

func awaitGPUs(node *testnode.Node, stream *testnode.Stream, want string) testnode.Doc {
	node.Publish()
	return stream.Until(want, func(d testnode.Doc) bool { return errorsOf(d) == want })
}

func TestAnUnexpectedErrorIsALostGPU(t *testing.T) {
	t.Parallel()
	const invalidArgument, notSupported, timeout, irqIssue = 2, 3, 10, 11
	node := testnode.New(t, 4)
	for i, code := range []int{invalidArgument, notSupported, timeout, irqIssue} {
		node.GPUs[i].Error = code
	}
	expect(t, "GPUs", errorsOf(node.Look()), "lost ok lost lost")
	expect(t, "check", node.Run("check", "--for=0").Code, 1)
}

func TestGPUsThatVanishAndAppear(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 4)
	node.GPUs[3].State = testnode.Gone
	stream := node.Follow()
	before := awaitGPUs(node, stream, "ok ok ok")
	node.GPUs[1].State = testnode.Gone
	awaitGPUs(node, stream, "ok lost ok")
	node.GPUs[3].State = testnode.Healthy
	doc := awaitGPUs(node, stream, "ok lost ok ok")
	for i, g := range before.GPUs {
		expect(t, fmt.Sprint("UUID ", i), show(doc.GPUs[i].UUID), show(g.UUID))
	}
	node.GPUs[1].State = testnode.Healthy
	awaitGPUs(node, stream, "ok ok ok ok")
}

func TestRanksOfALostGPUAreUnknownNotEnded(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 3)
	node.Leak(job.Children)
	lone := node.Start(testnode.Python("lone.py"))
	node.Hold(lone.PID, 2, 900)
	stream := node.Follow()
	awaitGPUs(node, stream, "ok ok ok")
	node.GPUs[2].State = testnode.Gone
	doc := awaitGPUs(node, stream, "ok ok lost")
	rank := doc.Jobs[0].Ranks[2]
	expect(t, "rank 2", fmt.Sprint(mib(rank.MemoryBytes), " ", rank.GPUs, " ", rank.Gone), "null [2] false")
	expect(t, "other processes", len(doc.OtherProcesses), 1)
	expect(t, "limits", limitsBesidesOutput(doc), "")
	node.GPUs[0].State = testnode.Lost
	node.GPUs[1].State = testnode.Lost
	doc = awaitGPUs(node, stream, "lost lost lost")
	expect(t, "rank 0", fmt.Sprint(mib(doc.Jobs[0].Ranks[0].MemoryBytes), " ", doc.Jobs[0].Ranks[0].Gone), "null false")
}

func TestALostSecondGPUIsNoStray(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	rank := node.Start(testnode.Torchrun(1, "train.py")).Children[0]
	node.Hold(rank.PID, 0, 20000)
	node.Hold(rank.PID, 1, 20000)
	stream := node.Follow()
	awaitGPUs(node, stream, "ok ok")
	node.GPUs[1].State = testnode.Lost
	got := awaitGPUs(node, stream, "ok lost").Jobs[0].Ranks[0]
	expect(t, "the rank", fmt.Sprint(mib(got.MemoryBytes), " ", len(got.GPUs)), "null 2")
}

func TestAReloadOfTheDriverIsFollowed(t *testing.T) {
	t.Parallel()
	const notLoaded = 9
	node, job := healthyJob(t, 2)
	stream := node.Follow()
	awaitGPUs(node, stream, "ok ok")
	node.InitCode = notLoaded
	node.Reloads++
	expect(t, "why", show(awaitGPUs(node, stream, "lost lost").GPUs[0].Error), "Driver Not Loaded")
	node.InitCode = 0
	node.Driver = "590.48.01"
	doc := awaitGPUs(node, stream, "ok ok")
	expectJob(t, doc, job.Children)
	expect(t, "driver", show(doc.Hosts[0].Driver), node.Driver)
	node.GPUs[1].Xid = 109
	node.Publish()
	stream.Until("an Xid", func(d testnode.Doc) bool { return strings.Contains(d.Text, "Xid 109") })
}

func TestAGPUThatMayNotBeOpenedIsALimit(t *testing.T) {
	t.Parallel()
	const noPermission = 4
	node := testnode.New(t, 3)
	node.GPUs[1].State = testnode.Denied
	node.GPUs[2].Error = noPermission
	doc := node.Look()
	expect(t, "GPUs", errorsOf(doc), "ok ok ok")
	expect(t, "memory", mib(doc.GPUs[1].MemoryUsedBytes), "null")
	expect(t, "limits", len(doc.Hosts[0].Limits), 1)
	expectText(t, limits(doc), "no permission")
	expect(t, "check", node.Run("check", "--for=0", "--user=all").Code, 0)
}

// slowNode takes longer over a first look than one call may.
func slowNode(t *testing.T) (*testnode.Node, *testnode.Proc) {
	node, job := healthyJob(t, 2)
	node.CallMillis = 550
	return node, job
}

func TestASlowDriverIsWaitedFor(t *testing.T) {
	t.Parallel()
	node, _ := slowNode(t)
	login := loginNode(t, `while [ "$1" != -- ]; do shift; done; `+strings.Join(driverOf(node), " ")+` exec sh -c "$3"`)
	const limit = "The driver is slow"
	runs := []struct {
		node       *testnode.Node
		args, want string
		stdout     strings.Builder
		wait       func() error
	}{
		{node: node, args: "--json", want: limit},
		{node: node, args: "check --for=2s --json", want: limit},
		{node: node, args: "record --for=0 -o -", want: `"slow_driver":true`},
		{node: node, args: "doctor", want: limit},
		{node: node, args: "smi", want: "H100"},
		{node: login, args: "check --for=2s --json --hosts=far", want: limit},
	}
	for i := range runs { // all at once, since they only wait
		run := &runs[i]
		cmd := run.node.Command(strings.Fields(run.args)...)
		cmd.Stdout = &run.stdout
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		run.wait = cmd.Wait
	}
	term := node.Terminal(100, 24)
	expectNoText(t, term.Expect("train.py", "slow driver"), "STALE", "does not answer")
	for i := range runs {
		if err := runs[i].wait(); err != nil {
			t.Errorf("%s: %v", runs[i].args, err)
		}
		expectText(t, runs[i].stdout.String(), runs[i].want)
	}
}

func TestRecordOutwaitsAHungStartUnlessItIsTimed(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	node.GPUs[0].State = testnode.Hung
	background(t, node.Command("record"))
	expect(t, "with --for", node.Run("record", "--for=15s", "-o", "-").Code, 3)
	node.GPUs[0].State = testnode.Healthy
	awaitReport(t, node, "train.py")
}
