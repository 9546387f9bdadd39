package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestVersionsTakeTheNormalFormOfPEP440(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3":                             "1.2.3",
		"1.20":                               "1.20",
		"v2026.03.00":                        "2026.3.0",
		"v1.0.0-rc.1":                        "1.0.0rc1",
		"v1.0.0-RC02":                        "1.0.0rc2",
		"v1.0.0-alpha":                       "1.0.0a0",
		"v1.0.0-beta.10":                     "1.0.0b10",
		"v1.0.0-dev.3":                       "1.0.0.dev3",
		"v1.0.0-1":                           "1.0.0.dev0+1", // as it stands, pip would put it after 1.0.0
		"v1.0.0-nightly-03..x":               "1.0.0.dev0+nightly.3.x",
		"v1.0.0-rc.1+Site-7":                 "1.0.0rc1+site.7",
		"v0.0.0-20260302220000-3f9a61c2ab01": "0.0.0.dev20260302220000+g3f9a61c2ab01",
		"v0.0.0-20260302220000-001234567890": "0.0.0.dev20260302220000+g001234567890",
		"":                                   "0.0.0.dev0",
	} {
		if got, err := pep440(version); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", version, got, err, want)
		}
	}
}

func TestWhatIsNoVersionIsRefused(t *testing.T) {
	for _, version := range []string{"latest", "v", "v1.", "v1.2.3-", "v1.2.3 x", "v1/2"} {
		if got, err := pep440(version); err == nil || !strings.Contains(err.Error(), version) {
			t.Errorf("%q: got %q, %v", version, got, err)
		}
	}
}

func TestEveryKindOfCloneHasAVersion(t *testing.T) {
	for _, program := range []string{"git", "make"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("skipped: %s is not on PATH", program)
		}
	}
	makefile, err := filepath.Abs("../../../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	run := func(dir string, command ...string) string {
		t.Helper()
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir = filepath.Join(root, dir)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_COMMITTER_DATE=2026-03-02T23:00:00+01:00"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	commitWithTag := func(tag string) {
		run("origin", "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", tag)
		run("origin", "git", "tag", tag)
	}
	run(".", "git", "init", "origin")
	commitWithTag("v1.0.0-rc.1")
	commitWithTag("v1.0.0")
	commitWithTag("known-good")
	untagged := "0.0.0.dev20260302220000+g" + run("origin", "git", "rev-parse", "--short=12", "HEAD")

	for name, clone := range map[string]struct{ flags, want string }{
		"whole":       {"", untagged},
		"shallow":     {"--depth=1", untagged},
		"tagless":     {"--no-tags", untagged},
		"release":     {"--depth=1 --branch=v1.0.0", "1.0.0"},
		"pre-release": {"--branch=v1.0.0-rc.1", "1.0.0rc1"},
	} {
		run(".", append([]string{"git", "clone", "file://" + filepath.Join(root, "origin"), name}, strings.Fields(clone.flags)...)...)
		version := run(name, "make", "-f", makefile, "version")
		if got, err := pep440(version); got != clone.want || err != nil {
			t.Errorf("%s, at %s: got %q, %v, want %q", name, version, got, err, clone.want)
		}
	}
}
