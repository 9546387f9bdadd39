package history

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// panicsOnce is a Trim with a bug that only the first look meets.
func panicsOnce() Trim {
	calls := 0
	return func(samples []sample.Sample, _ *state.State) []sample.Sample {
		calls++
		if calls == 1 {
			panic("in trimming")
		}
		return samples
	}
}

func countLooks(t *testing.T, path string) (looks int) {
	t.Helper()
	reader := Reader{Paths: []string{path}, OnProgress: func(int64, int64) {}}
	_, err := reader.Play(t.Context(), func(look ...sample.Sample) bool {
		looks += len(look)
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return looks
}

func TestAPanicInTrimmingCostsItsLookAndOneLine(t *testing.T) {
	for name, file := range map[string]string{"the folder": "", "a file": "run.zst"} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("XDG_STATE_HOME", home)
			t.Chdir(home)
			synctest.Test(t, func(t *testing.T) {
				sink, err := OpenSink(file, panicsOnce(), func(error) {})
				if err != nil {
					t.Fatal(err)
				}
				n := newBusyNode("node7")
				sink.Write([]sample.Sample{n.at(0).Sample()}, &state.State{})
				time.Sleep(retryAfter + time.Second)
				if !strings.Contains(sink.Problem(), "a bug in ddptop: in trimming") {
					t.Errorf("the problem is %q", sink.Problem())
				}
				sink.Write([]sample.Sample{n.at(61).Sample()}, &state.State{})
				// A named file is meant to be whole, so its hole is still told at the end.
				if err := sink.Finish(nil); err != nil || (sink.Problem() != "") != (file != "") {
					t.Errorf("after a sound look: %v, %q", err, sink.Problem())
				}
			})
			if looks := countLooks(t, cmp.Or(file, "ddptop")); looks != 1 {
				t.Errorf("%d looks were stored", looks)
			}
		})
	}
}

func TestAPanicInTheWriterIsAnError(t *testing.T) {
	untrimmed := func(samples []sample.Sample, _ *state.State) []sample.Sample { return samples }
	withNoProgram := []sample.Sample{{Time: midnight, Processes: []sample.Process{{}}}}
	synctest.Test(t, func(t *testing.T) {
		recorder := Folder(t.TempDir()).Record(untrimmed)
		recorder.Write(withNoProgram, &state.State{})
		recorder.Close()
		if !strings.HasPrefix(recorder.Problem(), "History is not being saved: a bug in ddptop") {
			t.Errorf("the folder's problem is %q", recorder.Problem())
		}

		var failure error
		path := filepath.Join(t.TempDir(), "run.zst")
		sink, err := OpenSink(path, untrimmed, func(err error) { failure = err })
		if err != nil {
			t.Fatal(err)
		}
		sink.Write(withNoProgram, &state.State{})
		err = sink.Finish(nil)
		if _, statErr := os.Stat(path); err == nil || !errors.Is(err, failure) || statErr == nil {
			t.Errorf("the file failed with %v, finished with %v, and is gone: %v", failure, err, statErr)
		}
	})
}

func TestAPanicInTidyingTurnsOnlyThatOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := Folder(t.TempDir())
		r := f.Record(keepAll())
		r.tidying.Store(true)
		r.runTidy(func() { panic("in tidying") })
		r.Write([]sample.Sample{newBusyNode("node7").Sample()}, &state.State{})
		r.Close()
		if !strings.Contains(r.Problem(), "in tidying") || !r.tidiedAt.IsZero() || countLooks(t, string(f)) != 1 {
			t.Errorf("the problem is %q, and it last tidied at %v", r.Problem(), r.tidiedAt)
		}
	})
}
