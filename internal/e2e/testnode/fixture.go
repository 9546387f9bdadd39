package testnode

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Fixture is a folder laid out like /, for what real processes cannot show: reused pids, cgroups, torn files.
type Fixture struct {
	Root   string
	Booted time.Time

	t testing.TB
}

// Entry is a process of a Fixture.
type Entry struct {
	PID, Parent int
	Name        string // python3 by default
	State       string // S by default
	StartTicks  int
	Threads     int // 1 by default
	Args, Env   []string
}

// FixtureSelf is the pid that a Fixture's /proc/self names.
const FixtureSelf = 99999

// NewFixture returns a host with nothing but pid 1.
func NewFixture(t testing.TB) *Fixture {
	t.Helper()
	f := &Fixture{Root: t.TempDir(), Booted: time.Unix(1772488800, 0), t: t}
	f.Write("proc/stat", fmt.Sprintf("cpu  100 0 100 800 0 0 0 0 0 0\nbtime %d\n", f.Booted.Unix()))
	f.Link(fmt.Sprint("proc/", FixtureSelf, "/ns/pid"), "pid:[4026531836]")
	f.Link("proc/self", strconv.Itoa(FixtureSelf))
	f.Add(Entry{PID: 1, Name: "systemd", Args: []string{"/sbin/init"}})
	return f
}

// Contain makes the Fixture a container with a GPU.
func (f *Fixture) Contain() {
	f.Link("proc/self/ns/pid", "pid:[4026532999]")
	f.Write("dev/nvidiactl", "")
}

// Path returns where a file of the Fixture is.
func (f *Fixture) Path(name string) string { return filepath.Join(f.Root, name) }

// Write makes or replaces a file.
func (f *Fixture) Write(name, content string) {
	f.t.Helper()
	must(f.t, os.MkdirAll(filepath.Dir(f.Path(name)), 0o755))
	must(f.t, os.WriteFile(f.Path(name), []byte(content), 0o644))
}

// Link makes or replaces a symbolic link.
func (f *Fixture) Link(name, target string) {
	f.t.Helper()
	f.Remove(name)
	must(f.t, os.MkdirAll(filepath.Dir(f.Path(name)), 0o755))
	must(f.t, os.Symlink(target, f.Path(name)))
}

// Block makes reads of a file wait, as on a stuck process, until release gives them its content.
func (f *Fixture) Block(name string) (release func()) {
	f.t.Helper()
	content, err := os.ReadFile(f.Path(name))
	must(f.t, err)
	f.Remove(name)
	must(f.t, syscall.Mkfifo(f.Path(name), 0o644))
	pipe, err := os.OpenFile(f.Path(name), os.O_RDWR, 0)
	must(f.t, err)
	f.t.Cleanup(func() { _ = pipe.Close() })
	return func() {
		f.Remove(name)
		f.Write(name, string(content))
		_, _ = pipe.Write(content)
		_ = pipe.Close()
	}
}

// Remove removes a file or a folder, such as "proc/7".
func (f *Fixture) Remove(name string) {
	f.t.Helper()
	must(f.t, os.RemoveAll(f.Path(name)))
}

// Add makes or changes processes, and lists the new ones among their parents' children.
func (f *Fixture) Add(entries ...Entry) {
	f.t.Helper()
	terminated := func(words []string) string {
		if len(words) == 0 {
			return ""
		}
		return strings.Join(words, "\x00") + "\x00"
	}
	children := func(pid int) string { return fmt.Sprintf("proc/%d/task/%d/children", pid, pid) }
	for _, e := range entries {
		dir := fmt.Sprint("proc/", e.PID, "/")
		if _, err := os.Stat(f.Path(dir + "stat")); err != nil {
			f.Write(children(e.PID), "")
			must(f.t, os.MkdirAll(f.Path(dir+"fd"), 0o755))
			if siblings, err := os.ReadFile(f.Path(children(e.Parent))); err == nil {
				f.Write(children(e.Parent), fmt.Sprint(string(siblings), e.PID, " "))
			}
		}
		f.Write(dir+"stat", fmt.Sprintf("%d (%s) %s %d 5 6 0 -1 4194304 10 11 12 13 140 15 16 17 20 0 %d 0 %d 2300000 240%s\n",
			e.PID, cmp.Or(e.Name, "python3"), cmp.Or(e.State, "S"), e.Parent, max(e.Threads, 1), e.StartTicks, strings.Repeat(" 0", 28)))
		f.Write(dir+"status", fmt.Sprintf("Name:\tx\nTgid:\t%d\nUid:\t0\t0\t0\t0\n", e.PID))
		f.Write(dir+"cmdline", terminated(e.Args))
		f.Write(dir+"environ", terminated(e.Env))
	}
}
