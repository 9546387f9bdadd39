package smi

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

// triedVariable lists the programs that a command has been handed to. One that is only a script around ddptop
// brings it back here, and is then passed over.
const triedVariable = "DDPTOP_SMI_TRIED"

// defaultPath is searched for a caller that has cleared the environment.
const defaultPath = "/usr/bin:/bin"

// viaLink reports whether the caller asked for nvidia-smi by name, and so knows nothing of ddptop.
func viaLink() bool {
	return filepath.Base(os.Args[0]) == programName || os.Getenv(triedVariable) != ""
}

// handOn turns this process into the real nvidia-smi. It returns nil if there is none.
func (c Command) handOn(args []string) error {
	if c.NeverHandOn {
		return nil
	}
	path, env := Real()
	if path == "" {
		return nil
	}
	err := syscall.Exec(path, append([]string{programName}, args...), env) // returns only if it fails
	return fmt.Errorf("running %s: %w", path, err)
}

// Real returns the first nvidia-smi on PATH that is not ddptop, or "", and the variables to run it with.
func Real() (path string, env []string) {
	tried := filepath.SplitList(os.Getenv(triedVariable))
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), defaultPath)) {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, programName))
		if err != nil || slices.Contains(tried, path) || isDdptop(path) {
			continue
		}
		env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, triedVariable+"=") })
		tried = append(tried, path)
		return path, append(env, triedVariable+"="+strings.Join(tried, string(filepath.ListSeparator)))
	}
	return "", nil
}

// isDdptop knows a link, a copy and another release alike, by the line of build information that names its
// package. debug/buildinfo would link in readers of five executable formats, which stay resident.
func isDdptop(path string) bool {
	own, ok := debug.ReadBuildInfo()
	program, err := os.ReadFile(path)
	return ok && err == nil && bytes.Contains(program, []byte("path\t"+own.Path+"\n"))
}
