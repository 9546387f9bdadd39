package proc

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// maxMapsBytes is far above what the kernel's default limit of 65,530 mappings comes to.
const maxMapsBytes = 16 << 20

// Mapped opens what one process has mapped, as that process sees it. Any goroutine may call its methods, and each
// may block, so no look may wait for one.
type Mapped struct {
	fs *FS
	id sample.ProcessID
}

// Mapped reads nothing yet.
func (f *FS) Mapped(id sample.ProcessID) Mapped { return Mapped{f, id} }

// NumbersAsKernel reports whether a pid of this /proc names the same process in a system call.
func (f *FS) NumbersAsKernel() bool { return f.Self() == os.Getpid() }

// Lives reports whether the pid still names this process, and no later one.
func (m Mapped) Lives() bool {
	stat, err := readStat(m.id.PID, m.fs.path(m.id.PID, "stat"))
	return err == nil && stat.ProcessID == m.id
}

// Maps returns the list of its mappings.
func (m Mapped) Maps() ([]byte, error) {
	file, err := os.Open(m.fs.path(m.id.PID, "maps"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxMapsBytes))
}

// Executable is the path of its program as Maps spells it, or "".
func (m Mapped) Executable() string {
	program, _ := os.Readlink(m.fs.path(m.id.PID, "exe"))
	return program
}

// OpenExecutable opens its program with its owner's rights, even if that has since been deleted.
func (m Mapped) OpenExecutable() (*os.File, error) {
	return m.fs.openLink(m.id.PID, m.fs.path(m.id.PID, "exe"))
}

// Open opens a path that Maps gave, under the rules of OpenNamed.
func (m Mapped) Open(path string) (*os.File, error) {
	if strings.HasSuffix(path, " (deleted)") {
		return nil, errors.New("a library of its has been deleted or replaced since it started")
	}
	// After a chroot, the kernel spells both from the reader's root.
	root, _ := os.Readlink(m.fs.path(m.id.PID, "root"))
	if within, found := strings.CutPrefix(path, root+"/"); found {
		path = "/" + within
	}
	return m.fs.OpenNamed(m.id.PID, path)
}
