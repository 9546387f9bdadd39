// Package python finds the interpreter in another process, and gives pystack its memory. It only reads: there is
// no ptrace stop and no signal, and nothing is put into the process.
package python

import (
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/text/lazy"

	"github.com/ddptop/ddptop/internal/pytorch/pystack"
)

// ErrNotPython says that the process has no CPython of 3.7 or later in it, or none yet.
var ErrNotPython = errors.New("it is no CPython that can be read")

// Files opens what a process has mapped, as that process sees it.
type Files interface {
	// Maps returns /proc/PID/maps.
	Maps() ([]byte, error)
	// Executable is the path of its program, as Maps spells it.
	Executable() string
	// OpenExecutable works even if the program has since been deleted.
	OpenExecutable() (*os.File, error)
	Open(path string) (*os.File, error)
}

// Attach returns a Reader of a process's stack. If the kernel refuses, the error is fs.ErrPermission, from here or
// from the first Read. It opens files, and so may block.
func Attach(pid int, files Files) (*pystack.Reader, error) {
	maps, err := files.Maps()
	if err != nil {
		return nil, err
	}
	mappings := parseMaps(string(maps))
	runtime, err := findRuntime(mappings, files, memoryOf(pid))
	if err != nil {
		return nil, err
	}
	return pystack.New(memoryOf(pid), runtime)
}

// mapping is where the start of a file lies in a process.
type mapping struct {
	address uint64
	path    string
}

func parseMaps(maps string) []mapping {
	const offsetField, pathField = 2, 5
	var mappings []mapping
	for line := range strings.Lines(maps) {
		fields := strings.Fields(line)
		if len(fields) <= pathField || strings.Trim(fields[offsetField], "0") != "" || !strings.HasPrefix(fields[pathField], "/") {
			continue
		}
		start, _, _ := strings.Cut(fields[0], "-")
		if address, err := strconv.ParseUint(start, 16, 64); err == nil {
			_, path, _ := strings.Cut(line, "/") // the path may have spaces
			mappings = append(mappings, mapping{address, "/" + strings.TrimSuffix(path, "\n")})
		}
	}
	return mappings
}

// findRuntime tries the program first. A static one may have a libpython mapped too, which it never starts.
func findRuntime(mappings []mapping, files Files, memory io.ReaderAt) (pystack.Runtime, error) {
	if len(mappings) == 0 {
		return pystack.Runtime{}, ErrNotPython
	}
	found, err := symbolsOf(files.OpenExecutable())
	home := programOf(mappings, files)
	if errors.Is(err, ErrNotPython) {
		at := slices.IndexFunc(mappings, func(m mapping) bool { return strings.HasPrefix(path.Base(m.path), "libpython3.") })
		if at < 0 {
			return pystack.Runtime{}, err
		}
		home = mappings[at]
		found, err = symbolsOf(files.Open(home.path))
	}
	if err != nil {
		return pystack.Runtime{}, err
	}
	runtime := pystack.Runtime{Address: home.address + found.runtime, CodeType: home.address + found.codeType}
	if offset, known := found.version.Get(); known {
		runtime.Version, err = readVersion(memory, home.address+offset)
		return runtime, err
	}
	runtime.Version, err = versionByName(append([]mapping{home}, mappings...))
	return runtime, err
}

func programOf(mappings []mapping, files Files) mapping {
	program := files.Executable()
	at := slices.IndexFunc(mappings, func(m mapping) bool { return m.path == program })
	return mappings[max(at, 0)]
}

// readVersion reads Py_Version, whose top two bytes of four are the major and the minor version.
func readVersion(memory io.ReaderAt, address uint64) (pystack.Version, error) {
	var hex [4]byte
	_, err := memory.ReadAt(hex[:], int64(address))
	return pystack.Version{Major: int(hex[3]), Minor: int(hex[2])}, err
}

var versionInPath = lazy.Regexp(`python3\.(\d\d?)(?:\.so[.\d]*|m?|/lib-dynload/.*)(?: \(deleted\))?$`)

// versionByName goes by the interpreter's own file, or else by the folder of the modules that it has loaded.
func versionByName(mappings []mapping) (pystack.Version, error) {
	for _, m := range mappings {
		if parts := versionInPath().FindStringSubmatch(m.path); parts != nil {
			minor, err := strconv.Atoi(parts[1])
			return pystack.Version{Major: 3, Minor: minor}, err
		}
	}
	return pystack.Version{}, ErrNotPython
}
