package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func awaitLook(t testing.TB, node *testnode.Node, want string, args ...string) {
	t.Helper()
	testnode.Eventually(t, func() error {
		var jobs []string
		for _, j := range node.Look(args...).Jobs {
			jobs = append(jobs, j.Label+" "+mib(j.Ranks[0].PeakBytes))
		}
		if got := strings.Join(jobs, ", "); got != want {
			return fmt.Errorf("one look has %q, want %q", got, want)
		}
		return nil
	})
}

func TestOneLookAndASecondViewKnowWhatTheRecorderKnows(t *testing.T) {
	t.Parallel()
	node, first := healthyJob(t, 2)
	recorder := background(t, node.Command("record", "--interval=0.1"))
	awaitReport(t, node, "20000")
	node.Exit(0, first.Tree()...)
	second := node.Start(testnode.Torchrun(2, "second.py"))
	node.Place(second.Children, 55*1024)
	awaitLook(t, node, "B 56320")
	awaitReport(t, node, "56320") // the look may have seen it before the recorder did
	node.Place(second.Children, 20*1024)
	awaitLook(t, node, "B 56320", "--job", "B")

	_ = recorder.Process.Kill()
	expect(t, "a recorder of other jobs", node.Run("record", "--for=0.3", "--interval=0.1", "--job", "none.py").Code, 0)
	awaitLook(t, node, "B 56320", "check", "--for=0")
	node.Terminal(120, 40, "--job", "B").Expect("second.py", "20.0  55.0")
}

func TestTheMorningAfterADeath(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	night := node.StartInShell(toFile, testnode.Torchrun(2, "night.py"))
	node.Place(night.Children, 20000)
	recorder := background(t, node.Command("record", "--interval=0.1"))
	awaitReport(t, node, "20000")
	id := node.Look().Jobs[0].ID
	node.Print(night.Children[1], outOfMemory)
	testnode.Eventually(t, func() error { return fileEndsWith(filepath.Join(node.Dir, "train.log"), outOfMemory) })
	node.Kill(night.Tree()...)
	testnode.Eventually(t, func() error {
		paths, _ := filepath.Glob(filepath.Join(node.Dir, ".local/state/ddptop/digests/*.runs"))
		content, _ := os.ReadFile(strings.Join(paths, ""))
		if !strings.Contains(string(content), `"died"`) || !strings.Contains(node.Run("report").Stdout, "out of GPU memory") {
			return fmt.Errorf("the runs are %s", content)
		}
		return nil
	})
	_ = recorder.Process.Kill()

	node.Terminal(100, 30).Expect("night.py", "out of GPU memory")
	expect(t, "the jobs of one look", len(node.Look().Jobs), 0)
	expect(t, "check", node.Run("check", "--for=0").Code, 0)
	node.Place(node.StartInShell(toFile, testnode.Torchrun(2, "night.py", "--batch=8")).Children, 9000)
	if got := node.Run("--json").Stdout; !strings.Contains(got, id) {
		t.Errorf("the next run lacks %s as its previous: %s", id, got)
	}
}

// BenchmarkOneLookWithHistory has a week of files from 16 hosts, and a digest of a sick job and 32 that ended.
func BenchmarkOneLookWithHistory(b *testing.B) {
	node, _ := sickJob(b)
	node.Crowd(500)
	recorder := node.Command("record", "--interval=0.1")
	if err := recorder.Start(); err != nil {
		b.Fatal(err)
	}
	folder := filepath.Join(node.Dir, ".local/state/ddptop")
	for i := range 32 {
		job := node.Start(testnode.Torchrun(8, "short.py"))
		node.Place(job.Children, 3000)
		node.Publish()
		testnode.Eventually(b, func() error {
			paths, _ := filepath.Glob(filepath.Join(folder, "digests/*.digest"))
			content, _ := os.ReadFile(strings.Join(paths, ""))
			if strings.Count(string(content), `"label"`) < i+2 {
				return fmt.Errorf("the digest is %s", content)
			}
			return nil
		})
		node.Kill(job.Tree()...)
	}
	_ = recorder.Process.Kill()
	_ = recorder.Wait()
	for i := range 16 * 7 * 24 {
		hour := time.Now().UTC().Add(-time.Duration(i/16) * time.Hour).Format("20060102T150405Z")
		if err := os.WriteFile(fmt.Sprintf("%s/node%d_%s_0123abcd.jsonl.zst", folder, i%16, hour), nil, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	timeLook := func(stateHome string) float64 {
		cmd := node.Command("--once")
		cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+stateHome)
		began := time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		return time.Since(began).Seconds() * 1000
	}
	empty := b.TempDir()
	var bareMs, knowingMs float64
	for b.Loop() { // in turns, so that a busy machine slows both alike
		bareMs += timeLook(empty)
		knowingMs += timeLook(filepath.Dir(folder))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(bareMs/float64(b.N), "ms/bare-look")
	b.ReportMetric((knowingMs-bareMs)/float64(b.N), "ms/added")
}
