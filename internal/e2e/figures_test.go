package e2e

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// csvColumn returns the cells under a heading.
func csvColumn(t *testing.T, text, heading string) []string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(rows) == 0 || !slices.Contains(rows[0], heading) {
		t.Fatalf("no column %s (%v) in:\n%s", heading, err, text)
	}
	column := slices.Index(rows[0], heading)
	var cells []string
	for _, row := range rows[1:] {
		cells = append(cells, row[column])
	}
	return cells
}

func TestSMClockReachesEveryOutput(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 3)
	node.GPUs[1].SMClockMHz = 1410
	node.GPUs[2].SMClockMHz = 0 // it does not tell
	clocks := func(doc testnode.Doc) string {
		var each []string
		for _, g := range doc.GPUs {
			each = append(each, show(g.SMClockMHz))
		}
		return strings.Join(each, " ")
	}

	doc := node.Look()
	expectText(t, doc.Text, `"sm_clock_mhz"`)
	expect(t, "in JSON", clocks(doc), "1755 1410 null")

	expect(t, "record's exit status", node.Run("record", "--for=0", "-o", "run.zst").Code, 0)
	expect(t, "in a recording's report", clocks(node.Look("report", "run.zst")), "1755 1410 null")
	cells := csvColumn(t, node.Run("report", "--csv", "run.zst").Stdout, "sm_clock_mhz")
	expect(t, "in CSV", strings.Join(cells, ","), "1755,1410,")

	const metric = "ddptop_gpu_sm_clock_hertz"
	page := awaitPage(t, "http://"+serve(t, node)+"/metrics", metric, true)
	for index, hertz := range []string{"1.755e+09", "1.41e+09"} {
		expectText(t, page, fmt.Sprintf("%s{gpu=\"%d\",uuid=%q} %s\n", metric, index, show(doc.GPUs[index].UUID), hertz))
	}
	expectNoText(t, page, metric+`{gpu="2"`)
}
