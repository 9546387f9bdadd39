package testnode

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// Nobody is the uid that AsNobody runs ddptop with.
const Nobody = 65534

// AsNobody runs ddptop as another user than the jobs' from now on, or skips the test if that takes rights it lacks.
func (n *Node) AsNobody() {
	n.t.Helper()
	n.user = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	if err := n.Command("--version").Run(); err != nil {
		n.t.Skipf("skipped: running as another user takes root (%v)", err)
	}
}

const containedVariable = "TESTNODE_CONTAINED"

// InContainer runs the body as pid 1 of a pid namespace, with a /proc and a /dev/nvidiactl of its own, or skips
// the test if that takes rights it lacks. The test is run again from its start, so call this first.
func InContainer(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv(containedVariable) != "" && os.Getpid() == 1 { // anywhere else, furnish would hide the real /dev
		if err := furnish(); err != nil {
			t.Skip(err)
		}
		body()
		return
	}
	Binary(t) // nothing can be compiled inside
	actor(t)
	Newest.dir(t)
	self, err := os.Executable()
	must(t, err)
	again := exec.Command(self, "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	again.Env = append(os.Environ(), containedVariable+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	out, err := again.CombinedOutput()
	switch {
	case errors.As(err, new(*exec.ExitError)):
		t.Fatalf("in the container:\n%s", out)
	case err != nil:
		t.Skipf("skipped: making namespaces takes root (%v)", err)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("skipped in the container:\n%s", out)
	case !strings.Contains(string(out), "--- PASS: "+t.Name()):
		t.Fatalf("the test did not run in the container:\n%s", out)
	}
}

func furnish() error {
	const nullDevice = 1<<8 | 3
	if err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), syscall.Mount("none", "/dev", "tmpfs", 0, "")); err != nil {
		return err
	}
	return errors.Join(
		syscall.Mknod("/dev/null", syscall.S_IFCHR, nullDevice), os.Chmod("/dev/null", 0o666), os.WriteFile("/dev/nvidiactl", nil, 0o644))
}

// HidePIDs mounts the container's /proc with hidepid, so that users see only their own processes.
func HidePIDs(t *testing.T) {
	t.Helper()
	if os.Getenv(containedVariable) == "" || os.Getpid() != 1 {
		t.Fatal("HidePIDs belongs inside InContainer")
	}
	if err := syscall.Mount("proc", "/proc", "proc", syscall.MS_REMOUNT, "hidepid=2"); err != nil {
		t.Skipf("skipped: /proc cannot be mounted with hidepid (%v)", err)
	}
}
