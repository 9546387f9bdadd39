package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func contentOf(t *testing.T, node *testnode.Node, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(node.Dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAPageGoesToAFileOrStdout(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	write(t, filepath.Join(node.Dir, "train.log"), logOfADeath, 0o600)
	page := node.Run("report", "--html", "-", "train.log").Stdout
	expectText(t, page, "ran out of GPU memory</h1>", "epoch 7", "</html>")
	expectNoText(t, page, "1970", "0 ranks")

	write(t, filepath.Join(node.Dir, "old.html"), "<p>old</p>", 0o600)
	for _, name := range []string{"new.html", "old.html", "page", "page"} {
		expect(t, "exit code", node.Run("report", "--html", name, "train.log").Code, 0)
		expect(t, name+" is the page", contentOf(t, node, name) == page, true)
	}
	expect(t, "exit code with no input", node.Run("report", "--html", "old.html", "absent.log").Code, 2)
	expect(t, "the earlier page is kept", contentOf(t, node, "old.html") == page, true)
	drafts, _ := filepath.Glob(filepath.Join(node.Dir, ".ddptop-*"))
	expect(t, "drafts", len(drafts), 0)
}

func TestAPageReplacesNoInputAndNoRecording(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	expectText(t, node.Run("record", "--for", "0", "-o", "run.html").Stderr, "--html")
	expectText(t, node.Run("report", "-o", "packed.HTML", "run.html").Stderr, "--html")
	write(t, filepath.Join(node.Dir, "train.log"), logOfADeath, 0o600)
	write(t, filepath.Join(node.Dir, "log.html"), logOfADeath, 0o600)
	recorded := contentOf(t, node, "run.html")
	for args, want := range map[string]string{
		"run.html train.log":       "is a recording",
		"./log.html log.html":      "is an input",
		"train.log run.html":       "is not a page",
		". run.html":               "is a folder",
		"absent/a.html run.html":   "cannot write absent/a.html: no such file",
		"--json run.html":          "needs the name",
		"a.html --json run.html":   "html",
		"a.html -o a.zst run.html": "html",
	} {
		result := node.Run(append([]string{"report", "--html"}, strings.Fields(args)...)...)
		expect(t, "exit code of "+args, result.Code, 2)
		expectText(t, result.Stderr, want)
	}
	expect(t, "the recording is kept", contentOf(t, node, "run.html") == recorded, true)
	expect(t, "the logs", contentOf(t, node, "train.log")+contentOf(t, node, "log.html"), logOfADeath+logOfADeath)
	expectText(t, node.Run("report", "--html", "-", "packed.HTML").Stdout, "2 ranks", "Peak MiB")
}
