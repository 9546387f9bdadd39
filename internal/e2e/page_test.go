package e2e

import (
	"errors"
	"fmt"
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

func TestAPageKeepsTheModeOfAFileAndLinksToIt(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	at := func(name string) string { return filepath.Join(node.Dir, name) }
	write(t, at("train.log"), logOfADeath, 0o600)
	write(t, at("old.html"), "<p>old</p>", 0o600)
	err := errors.Join(os.Chmod(at("old.html"), 0o666), os.Symlink("old.html", at("to-old.html")), os.Symlink("new.html", at("to-new")))
	if err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"to-old.html": "old.html", "to-new": "new.html"} {
		expect(t, "exit code", node.Run("report", "--html", link, "train.log").Code, 0)
		expectText(t, contentOf(t, node, target), "</html>")
	}
	info, err := os.Stat(at("old.html"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "mode", info.Mode().Perm(), 0o666)
}

func TestAPageToDevStdoutGoesWhereTheShellSentIt(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	write(t, filepath.Join(node.Dir, "train.log"), logOfADeath, 0o600)
	write(t, filepath.Join(node.Dir, "mail"), "Subject: the run\n", 0o600)
	mail, err := os.OpenFile(filepath.Join(node.Dir, "mail"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer mail.Close()
	cmd := node.Command("report", "--html", "/dev/stdout", "train.log")
	cmd.Stdout = mail
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	expectText(t, contentOf(t, node, "mail"), "Subject: the run", "</html>")
}

func TestAPerGPULogKnowsNoStraysAndNoTimeZone(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	node.Env = append(node.Env, "TZ=UTC")
	log := "timestamp, index, memory.used [MiB], utilization.gpu [%]\n"
	for second := range 60 {
		for gpu := range 2 {
			log += fmt.Sprintf("2026/03/02 22:00:%02d.000, %d, 21000 MiB, 90 %%\n", second, gpu)
		}
	}
	write(t, filepath.Join(node.Dir, "gpus.csv"), log, 0o600)
	text := node.Run("report", "gpus.csv").Stdout
	expectText(t, strings.Join(strings.Fields(text), " "), "21000 - 90%")
	document := node.Run("report", "--json", "gpus.csv").Stdout
	expectText(t, document, `"stray_bytes": null`, `"peak_stray_bytes": null`)
	expectNoText(t, document, `stray_bytes": 0`)
	page := node.Run("report", "--html", "-", "gpus.csv").Stdout
	expectText(t, page, "<td>-</td><td>90%</td>", "number is a guess")
	expectNoText(t, page, "Stray memory", "UTC")
}
