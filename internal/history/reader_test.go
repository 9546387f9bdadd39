package history

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestAFolderOfLogsAndOtherFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"a.csv": "log", "b.csv": "log", "empty.csv": "", "notes.txt": "prose", ".hidden": "log", "torn.csv": "log, torn",
		"run.jsonl": `{"ddptop_recording":1,"host":"n1","gpus":[]}` + "\n" + `{"host":"n1","t":1000}` + "\n",
	} {
		if err := errors.Join(os.MkdirAll("d/below", 0o700), os.WriteFile(filepath.Join("d", name), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	readLog := func(content io.Reader, host string, observe func(sample.Sample)) ([]string, error) {
		text, _ := io.ReadAll(content)
		if strings.HasPrefix(string(text), "log") {
			observe(sample.Sample{Host: sample.Host{Name: host}})
		}
		return nil, map[string]error{"": ErrEmpty, "prose": errors.New("no log"), "log, torn": errors.New("torn")}[string(text)]
	}
	for _, c := range []struct {
		paths, hosts, notes []string
		err                 string
	}{
		{paths: []string{"d"}, hosts: []string{"n1", "d/a.csv", "d/b.csv", "d/torn.csv"}, notes: []string{
			"Passed over d/empty.csv: the input is empty.", "Passed over d/notes.txt: no log.", "Passed over the rest of d/torn.csv: torn."}},
		{paths: []string{"d/empty.csv", "d/a.csv"}, hosts: []string{"d/a.csv"}, notes: []string{"Passed over d/empty.csv: the input is empty."}},
		{paths: []string{"d/empty.csv"}, err: "empty.csv: the input is empty"},
		{paths: []string{"d/notes.txt", "d/a.csv"}, err: "d/notes.txt: no log"},
	} {
		var hosts []string
		reader := Reader{Paths: c.paths, ReadLog: readLog, OnProgress: func(int64, int64) {}}
		notes, err := reader.Play(t.Context(), func(look ...sample.Sample) bool {
			for _, s := range look {
				hosts = append(hosts, s.Host.Name)
			}
			return true
		})
		if !slices.Equal(hosts, c.hosts) || !slices.Equal(notes, c.notes) || (err != nil) != (c.err != "") || err != nil && err.Error() != c.err {
			t.Errorf("%v: hosts %q, notes %q, error %v", c.paths, hosts, notes, err)
		}
	}
}

func TestANoteNamesADamagedFileOnce(t *testing.T) {
	folder := Folder(t.TempDir())
	path := folder.stem("node7", midnight, "00000001") + rawSuffix
	const zstdMagic = "\x28\xb5\x2f\xfd"
	if err := os.WriteFile(path, []byte(zstdMagic+strings.Repeat("\xff", 64)), 0o600); err != nil {
		t.Fatal(err)
	}
	reader := Reader{Paths: []string{string(folder)}, OnProgress: func(int64, int64) {}}
	notes, err := reader.Play(t.Context(), func(...sample.Sample) bool { return true })
	if err != nil || len(notes) != 1 || strings.Count(notes[0], path) != 1 {
		t.Errorf("notes %q, error %v", notes, err)
	}
}
