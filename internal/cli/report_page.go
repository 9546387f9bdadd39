package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/output/page"
)

func (r *reportRun) writePage(ctx context.Context) error {
	if err := r.checkPageFile(); err != nil { // before the reading, which may be long
		return err
	}
	s, notes, err := r.track(ctx)
	if err != nil {
		return err
	}
	content, err := page.Render(s, notes)
	if err != nil {
		return err
	}
	if isStdout(r.html) {
		_, err = os.Stdout.Write(content)
		return err
	}
	if err := replaceFile(r.html, content); err != nil {
		return fmt.Errorf("cannot write %s: %w", r.html, withoutPath(err))
	}
	return nil
}

// checkPageFile lets a page replace only another page, since `--html train.log` is an easy slip.
func (r *reportRun) checkPageFile() error {
	switch {
	case isStdout(r.html):
		return nil
	case r.html == "" || strings.HasPrefix(r.html, "-"):
		return errors.New("--html needs the name of the page to write, such as run.html, or - for stdout")
	}
	info, err := os.Stat(r.html)
	switch {
	case err != nil: // nothing is there to lose
		return nil
	case info.IsDir():
		return fmt.Errorf("%s is a folder: give --html the name of the page to write", r.html)
	case !info.Mode().IsRegular() || info.Size() == 0:
		return nil
	case r.isInput(info):
		return fmt.Errorf("%s is an input, which the page would replace: give --html another name", r.html)
	}
	file, err := os.OpenFile(r.html, os.O_RDWR, 0) // a rename would pass over a file's own protection
	if err != nil {
		return err
	}
	defer file.Close()
	content, isRecording, err := recording.Unpack(file)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", r.html, err)
	case isRecording:
		return fmt.Errorf("%s is a recording, which the page would replace: ddptop report --html page.html %[1]s reads it", r.html)
	case !hasHTMLName(r.html) && !page.IsPage(content):
		return fmt.Errorf("%s exists and is not a page: ddptop report --html page.html %[1]s reads it", r.html)
	}
	return nil
}

// isStdout knows /dev/stdout too, which may lead to a file that the shell has open.
func isStdout(path string) bool {
	if path == "-" {
		return true
	}
	named, namedErr := os.Stat(path)
	stdout, stdoutErr := os.Stdout.Stat()
	return namedErr == nil && stdoutErr == nil && os.SameFile(named, stdout)
}

func (r *reportRun) isInput(file fs.FileInfo) bool {
	for _, path := range r.paths {
		input, err := os.Stat(path)
		if path == "-" {
			input, err = os.Stdin.Stat()
		}
		if err == nil && os.SameFile(input, file) {
			return true
		}
	}
	return false
}

// replaceFile leaves either the old file or the whole of the new one. It keeps the old one's mode, and a link to it.
func replaceFile(path string, content []byte) error {
	const newFileMode = 0o666
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	old, err := os.Lstat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() { // a pipe, a device, or a link to a file that is yet to be made
		return os.WriteFile(path, content, newFileMode)
	}
	mode := fs.FileMode(newFileMode)
	if exists {
		mode = old.Mode().Perm()
	}
	draft := filepath.Join(filepath.Dir(path), ".ddptop-"+rand.Text())
	defer func() { _ = os.Remove(draft) }()
	if err := os.WriteFile(draft, content, mode); err != nil {
		return err
	}
	if exists {
		_ = os.Chmod(draft, mode) // gives back what the umask took, where the file system has modes
	}
	return os.Rename(draft, path)
}

// withoutPath drops the name of a draft, which means nothing to the user.
func withoutPath(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}

func hasHTMLName(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".html" || extension == ".htm"
}

// pointToHTML is for one who gave -o the name of a page.
func pointToHTML(recordingPath string) {
	if hasHTMLName(recordingPath) {
		complain(recordingPath + " is a recording, which no browser opens. For a page: ddptop report --html FILE " + recordingPath)
	}
}
