package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// linksOf gives "5/5 x16/16 18/18" for each GPU.
func linksOf(doc testnode.Doc) string {
	var each []string
	for _, g := range doc.GPUs {
		each = append(each, fmt.Sprintf("%s/%s x%s/%s %s/%s", show(g.PCIeGeneration), show(g.PCIeMaxGeneration),
			show(g.PCIeWidth), show(g.PCIeMaxWidth), show(g.NVLinksUp), show(g.NVLinks)))
	}
	return strings.Join(each, ", ")
}

func awaitLinks(stream *testnode.Stream, want string) testnode.Doc {
	return stream.Until("links "+want, func(doc testnode.Doc) bool { return linksOf(doc) == want })
}

// hasTraffic reports whether every rate that the node has is known, and fails the test on one that is false.
func hasTraffic(t *testing.T, node *testnode.Node, doc testnode.Doc) bool {
	t.Helper()
	complete := true
	check := func(got *int64, eachWayMBps int) {
		want := 2e6 * float64(eachWayMBps)
		if got == nil {
			complete = complete && want == 0
		} else if want == 0 || math.Abs(float64(*got)-want) > want/3 { // a busy machine blurs when a call was answered
			t.Fatalf("a rate is %d, not %.0f, in:\n%s", *got, want, doc)
		}
	}
	for i, g := range doc.GPUs {
		check(g.PCIeBytesPerSecond, node.GPUs[i].Links.PCIeMBps)
		check(g.NVLinkBytesPerSecond, node.GPUs[i].Links.NVLinkMBps)
	}
	return complete
}

func awaitTraffic(t *testing.T, node *testnode.Node, stream *testnode.Stream) {
	t.Helper()
	stream.Until("every rate", func(doc testnode.Doc) bool { return hasTraffic(t, node, doc) })
}

func TestLinksAreReadAndFollowed(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 3)
	node.GPUs[0].Links = testnode.Links{NVLinks: 18, NVLinksDown: 2, PCIeWidth: 8}
	node.GPUs[1].Links = testnode.Links{NVLinks: 4, NVLinksDown: 4, FieldError: 3} // no bridge, and no count
	const want = "5/5 x8/16 16/18, 5/5 x16/16 0/4, 5/5 x16/16 null/null"
	testnode.Eventually(t, func() error { // on a busy machine, one look may go without the NVLinks
		file := filepath.Join(t.TempDir(), "look.zst")
		node.Run("record", "--for=0", "-o", file)
		if look, report := linksOf(node.Look()), linksOf(node.Look("report", file)); look != want || report != want {
			return fmt.Errorf("one look has %s, and its recording %s", look, report)
		}
		return nil
	})

	stream := node.Follow("--json", "-l", "0.1")
	awaitLinks(stream, want)
	node.GPUs[2].Links.PCIeGeneration = 1
	node.GPUs[2].UtilPercent = 0
	node.Publish()
	isIdle := func(doc testnode.Doc) bool { return show(doc.GPUs[2].UtilizationPercent) == "0" }
	expect(t, "the link beside the first idle reading", show(stream.Until("an idle card", isIdle).GPUs[2].PCIeGeneration), "1")
}

func TestTrafficIsTrueOrUnknown(t *testing.T) {
	t.Parallel()
	for name, links := range map[string]testnode.Links{
		"a counter that wraps ten times a second": {PCIeMBps: 43_000},
		"wide counters": {PCIeMBps: 300, WidePCIeCounters: true, NVLinks: 18, NVLinkMBps: 20_000},
		"NVLink 5":      {NVLinks: 18, NVLinksDown: 1, NVLink5: true, NVLinkMBps: 700_000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := testnode.New(t, 2)
			node.GPUs[0].Links = links
			awaitTraffic(t, node, node.Follow("--json", "-l", "0.1"))
		})
	}
}

func TestTrafficComesBackAfterAnErrorAndAReload(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.GPUs[0].Links = testnode.Links{PCIeMBps: 300, WidePCIeCounters: true, NVLinks: 18, NVLinkMBps: 20_000, FieldError: 999}
	stream := node.Follow("--json", "-l", "0.1")
	expect(t, "traffic while fields fail", hasTraffic(t, node, awaitLinks(stream, "5/5 x16/16 18/18")), false)
	node.GPUs[0].Links.FieldError = 0
	node.Publish()
	awaitTraffic(t, node, stream)

	node.Reloads++
	node.GPUs[0].Links.NVLinksDown = 1
	node.Publish()
	awaitLinks(stream, "5/5 x16/16 17/18")
	awaitTraffic(t, node, stream)
}

func TestTrafficReachesEveryOutput(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	node.GPUs[0].Links = testnode.Links{PCIeMBps: 300, WidePCIeCounters: true, NVLinks: 18, NVLinkMBps: 20_000}

	page := awaitPage(t, "http://"+serve(t, node)+"/metrics", `ddptop_gpu_nvlink_bytes_per_second{gpu="0"`, true)
	expectNoText(t, page, `bytes_per_second{gpu="1"`)
	node.Terminal(160, 40).Expect("NVLink  40 GB/s", "PCIe 0.6 GB/s", "NVLink   - GB/s")

	testnode.Eventually(t, func() error {
		_ = os.Remove(filepath.Join(node.Dir, "run.zst"))
		node.Run("record", "--for=7s", "--interval=0.2s", "-o", "run.zst")
		if doc := node.Look("report", "run.zst"); !hasTraffic(t, node, doc) {
			return fmt.Errorf("no traffic in %s", doc)
		}
		return nil
	})
	cells := csvColumn(t, node.Run("report", "--csv", "run.zst").Stdout, "nvlink_bytes_per_second")
	expect(t, "a rate in CSV", slices.ContainsFunc(cells, func(cell string) bool { return len(cell) == len("40000000000") }), true)
	expectMatches(t, node.Run("report", "run.zst").Stdout, `energy [\d.]+ Wh: the whole draw of 2 GPUs over \d+ s`)
}

func TestWhatACardLacksIsAskedForOnce(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	stream := node.Follow("--json", "-l", "0.1")
	first := stream.Until("a look", func(testnode.Doc) bool { return true })
	stream.Until("two more polls", func(doc testnode.Doc) bool { return doc.Time.Sub(first.Time).Seconds() > 6 })
	const countStateAndPCIe = 1 + 1 + 1
	expect(t, "calls", node.LinkCalls(), countStateAndPCIe)
}

func TestALinkThatBlocksCostsOnlyItsOwnFigures(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	node.GPUs[0].Links = testnode.Links{NVLinks: 18, Blocked: true}
	node.GPUs[1].Links = testnode.Links{NVLinks: 18}
	expectText(t, linksOf(node.Look()), "5/5 x16/16 null/null, ")
	doctor := node.Run("doctor")
	expect(t, "doctor's exit status", doctor.Code, 0)
	expectMatches(t, doctor.Stdout, `nvmlDeviceGetCurrPcieLinkWidth +2 .*Success`, `PCIe traffic .*HANGS`)

	stream := node.Follow("--json", "-l", "0.1")
	doc := awaitLinks(stream, "5/5 x16/16 null/null, 5/5 x16/16 18/18")
	expectWarnings(t, doc)
	expect(t, "the host's error", show(doc.Hosts[0].Error), "null")

	node.Reloads++ // the stand-in aborts if it is shut down under the call
	node.Publish()
	lost := awaitLinks(stream, "null/null xnull/null null/null, null/null xnull/null null/null")
	stream.Until("a turn to restart", func(doc testnode.Doc) bool { return doc.Time.Sub(lost.Time).Seconds() > 1.5 })
	node.GPUs[0].Links.Blocked = false
	node.Publish()
	awaitLinks(stream, "5/5 x16/16 18/18, 5/5 x16/16 18/18")
}

func TestDoctorTimesEachCallForLinks(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.GPUs[0].Links = testnode.Links{PCIeMBps: 300, NVLinks: 18, NVLinkMBps: 20_000}
	expectMatches(t, node.Run("doctor").Stdout,
		`nvmlDeviceGetNvLinkState +19 .* ms`, `NVLink count +1 .* ms +Success`, `NVLink traffic +1 .* ms +Success`, `PCIe traffic +3 .* ms +Success`)
}

func TestADriverWithoutFieldsStillHasLinks(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.Library = testnode.Driver440
	node.GPUs[0].Links = testnode.Links{NVLinks: 6}
	awaitLinks(node.Follow("--json", "-l", "0.1"), "5/5 x16/16 6/6")
}

func TestRunRecordsLinksThroughItsDriverProcess(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.GPUs[0].Links = testnode.Links{NVLinks: 18, NVLinkMBps: 20_000}
	testnode.Eventually(t, func() error {
		node.Run("run", "--", "sleep", "3")
		if doc := node.Look("report"); linksOf(doc) != "5/5 x16/16 18/18" || !hasTraffic(t, node, doc) {
			return fmt.Errorf("no links or traffic in %s", doc)
		}
		return nil
	})
}
