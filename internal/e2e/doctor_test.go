package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func expectMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

func TestDoctorListsWhatDiffersFromAnotherNvidiaSmi(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	node.Env = append(node.Env, "PATH="+node.Dir+":"+os.Getenv("PATH"))
	other := func(edit string) string {
		script := "#!/bin/sh\ncase $1 in *compute_cap*) echo 'Field \"compute_cap\" is not a valid field to query.'; exit 2;; esac\n" +
			testnode.Binary(t) + ` smi "$@" | sed '` + edit + "'\n"
		write(t, filepath.Join(node.Dir, "nvidia-smi"), script, 0o755)
		return node.Run("doctor").Stdout
	}
	expectMatches(t, other(""), `nvmlDeviceGetMemoryInfo_v2 +2 .* ms +Success`, `job A +torchrun, 2 ranks`, ` 0 of \d{3} figures differ`)
	expectMatches(t, other("s/20000 MiB/20480 MiB/"),
		`GPU 1 memory used: ddptop 20000 MiB, nvidia-smi 20480 MiB`, `memory of pid \d+: ddptop 20000`)
	expectMatches(t, other("s/1755 MHz/1410 MHz/"), `GPU 1 SM clock: ddptop 1755 MHz, nvidia-smi 1410 MHz`)
}

func TestDoctorNamesTheCallThatHangs(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	node.GPUs[1].State = testnode.Hung
	got := node.Run("doctor")
	expect(t, "exit status", got.Code, 3)
	expectMatches(t, got.Stdout, `nvmlDevice\w+ .*HANGS`)
}

func TestDoctorWithoutADriverStillTellsTheRest(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	node.Library = testnode.NoLibrary
	got := node.Run("doctor")
	expect(t, "exit status", got.Code, 3)
	expectMatches(t, got.Stdout, `pid namespace`, `no NVIDIA driver`)
}
