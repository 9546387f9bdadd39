// Package history keeps recordings on disk: hourly files for each host and writer, thinned after a day and
// capped as a whole. Every file has one writer and is only appended to, so nothing needs a lock, even on NFS.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Folder is where history is kept.
type Folder string

// DefaultFolder follows the XDG Base Directory Specification.
func DefaultFolder() (Folder, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		base = filepath.Join(home, ".local", "state")
	}
	return Folder(filepath.Join(base, "ddptop")), nil
}

const (
	rawSuffix     = ".jsonl.zst"
	thinnedSuffix = ".thin.jsonl.zst"
	// An index lists the jobs in the recording of the same name, so that a search need not open it.
	indexSuffix = ".jobs"
	draftSuffix = ".draft"

	stampLayout = "20060102T150405Z"
	// No recording covers more than this after the time in its name.
	fileSpan = time.Hour
)

// ownName is every name that ddptop gives a file. It never touches another.
var ownName = regexp.MustCompile(`^([\w.-]+)_(\d{8}T\d{6}Z)_([0-9a-f]{8})(\.jsonl\.zst|\.thin\.jsonl\.zst|\.jobs|\.\w+\.draft)$`)

// File is one to read, or one of the folder's own.
type File struct {
	Path  string
	Bytes int64
	// Named is true of a file that the user gave, which is refused if it breaks a limit or the format. Of any
	// other, and of one that is only damaged, what can be read is used, and a note says so.
	Named bool

	host, writer string
	start        time.Time
	suffix       string
}

func (f File) stem() string { return strings.TrimSuffix(f.Path, f.suffix) }

func (f Folder) stem(host string, start time.Time, writer string) string {
	return filepath.Join(string(f), fmt.Sprintf("%s_%s_%s", hostInName(host), start.UTC().Format(stampLayout), writer))
}

var unsafeInName = regexp.MustCompile(`[^\w.-]`)

func hostInName(host string) string {
	const maxBytes = 100
	safe := unsafeInName.ReplaceAllString(host, "-")
	return cmp.Or(safe[:min(len(safe), maxBytes)], "host")
}

// Describe reads what a file's name says. One that ddptop did not name counts as a writer of its own.
func Describe(path string, bytes int64) File {
	parts := ownName.FindStringSubmatch(filepath.Base(path))
	if parts == nil {
		whole, _ := filepath.Abs(path)
		return File{Path: path, Bytes: bytes, writer: cmp.Or(whole, path)}
	}
	start, _ := time.Parse(stampLayout, parts[2])
	return File{Path: path, Bytes: bytes, host: parts[1], writer: parts[3], start: start, suffix: parts[4]}
}

// files lists all of ddptop's own, the oldest first.
func (f Folder) files() ([]File, error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []File
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !ownName.MatchString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, Describe(filepath.Join(string(f), entry.Name()), info.Size()))
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return a.start.Compare(b.start) })
	return files, err
}

// Selection says which recordings are needed. The zero Selection needs all.
type Selection struct {
	Since time.Time
	Host  string
	// Jobs are ids or their starts, launchers' pids or Slurm job ids. One that no index knows selects all.
	Jobs []string
}

// Recordings lists the files that a selection needs, the oldest first.
func (f Folder) Recordings(want Selection) ([]File, error) {
	files, err := f.files()
	if err != nil {
		return nil, err
	}
	from, to := spanOfJobs(files, want.Jobs)
	host := hostInName(want.Host)
	return slices.DeleteFunc(Distinct(files), func(file File) bool {
		outside := !to.IsZero() && (file.start.Before(from) || file.start.After(to))
		return outside || file.start.Add(fileSpan).Before(want.Since) || want.Host != "" && file.host != host
	}), nil
}

// Distinct leaves each recording once, however many copies of it are listed, and drops indexes and drafts.
// Of a raw and a thinned copy it keeps the thinned, since the other is about to be removed.
func Distinct(files []File) []File {
	type identity struct {
		host, writer string
		start        time.Time
	}
	var kept []File
	places := map[identity]int{}
	for _, file := range files {
		id := identity{file.host, file.writer, file.start}
		at, seen := places[id]
		switch {
		case file.suffix == indexSuffix || strings.HasSuffix(file.suffix, draftSuffix):
		case !seen:
			places[id] = len(kept)
			kept = append(kept, file)
		case file.suffix == thinnedSuffix:
			kept[at] = file
		}
	}
	return kept
}

// spanOfJobs is zero unless the indexes know every one of them.
func spanOfJobs(files []File, jobs []string) (from, to time.Time) {
	for _, job := range jobs {
		first, last := spanOfJob(files, job)
		if last.IsZero() {
			return time.Time{}, time.Time{}
		}
		if from.IsZero() || first.Before(from) {
			from = first
		}
		if last.After(to) {
			to = last
		}
	}
	return from, to
}

func spanOfJob(files []File, job string) (from, to time.Time) {
	const minIDLength = 4
	for _, file := range files {
		if file.suffix != indexSuffix {
			continue
		}
		index, _ := os.ReadFile(file.Path)
		for line := range strings.Lines(string(index)) {
			if slices.Contains(strings.Fields(line), job) || len(job) >= minIDLength && strings.HasPrefix(line, job) {
				from = cmp.Or(from, file.start)
				to = file.start.Add(fileSpan) // its end may be in the next file
			}
		}
	}
	return from, to
}
