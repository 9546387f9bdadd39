// Package e2e tests the built ddptop, through the real go-nvml, against a stand-in for the driver.
package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores may run at once. -parallel still overrides it.
	_ = flag.Set("test.parallel", "5")
	testnode.Main(m)
}

// healthyJob puts a torchrun job of 20000 MiB a rank on a node with a GPU for each.
func healthyJob(t testing.TB, ranks int) (*testnode.Node, *testnode.Proc) {
	t.Helper()
	node := testnode.New(t, ranks)
	job := node.Start(testnode.Torchrun(ranks, "train.py"))
	node.Place(job.Children, 20000)
	return node, job
}

// show spells a JSON value that may be null.
func show[T any](value *T) string {
	if value == nil {
		return "null"
	}
	return fmt.Sprint(*value)
}

func mib(bytes *int64) string {
	if bytes == nil {
		return "null"
	}
	return fmt.Sprint(*bytes >> 20)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func expectNoText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// expectJob expects one job, of these processes as ranks 0, 1, ... on GPUs 0, 1, ...
func expectJob(t *testing.T, doc testnode.Doc, ranks []*testnode.Proc) {
	t.Helper()
	var got, want []string
	for i, job := range doc.Jobs {
		for _, r := range job.Ranks {
			got = append(got, fmt.Sprintf("job %d rank %d pid %s on %v", i, r.Rank, show(r.PID), r.GPUs))
		}
	}
	for i, p := range ranks {
		want = append(want, fmt.Sprintf("job 0 rank %d pid %d on [%d]", i, p.PID, i))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q, in:\n%s", got, want, doc)
	}
}

func expectWarnings(t *testing.T, doc testnode.Doc, kinds ...string) {
	t.Helper()
	if !slices.Equal(doc.Warnings(), kinds) {
		t.Fatalf("got warnings %v, want %v, in:\n%s", doc.Warnings(), kinds, doc)
	}
}

func limits(doc testnode.Doc) string { return strings.Join(doc.Hosts[0].Limits, "\n") }

// limitsBesidesOutput is for jobs that are given nowhere to print.
func limitsBesidesOutput(doc testnode.Doc) string {
	isOfOutput := func(limit string) bool { return strings.HasPrefix(limit, "The output of ") }
	return strings.Join(slices.DeleteFunc(slices.Clone(doc.Hosts[0].Limits), isOfOutput), "\n")
}
