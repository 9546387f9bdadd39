package trainlog

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

const (
	frames = "[rank1]: Traceback (most recent call last):\n[rank1]:   File \"train.py\", line 8, in <module>\n[rank1]:     main()\n"
	oom    = frames + "[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
	bug    = frames + "[rank1]: KeyError: 'label'\n"
	gaveUp = "E0302 22:10:00.000000 100 api.py:882] failed (exitcode: 1) local_rank: 1 (pid: 101) of binary: python3\n" +
		"torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n" +
		"Root Cause (first observed failure):\n[0]:\n  rank      : 1 (local_rank: 1)\n  exitcode  : 1 (pid: 101)\n"
	cancelled = "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-03-02T10:00:00 DUE TO TIME LIMIT ***\n"
	startUp   = "Setting OMP_NUM_THREADS environment variable\nbuilding the model\nreading the data\nready\nlet us go\n"
)

var errNoTable = errors.New("no table")

// refuse gives up at once, as the reader of tables does at a long line.
func refuse(io.Reader, func(sample.Sample)) ([]string, error) { return nil, errNoTable }

func steps(from, to int) string {
	var text strings.Builder
	for step := from; step <= to; step++ {
		fmt.Fprintf(&text, "step %d loss 2.5\n", step)
	}
	return text.String()
}

func read(r io.Reader) (samples []sample.Sample, notes []string, err error) {
	notes, err = Read(r, Options{Host: "train.log", Location: time.UTC, ReadTables: refuse}, func(s sample.Sample) {
		samples = append(samples, s)
	})
	return samples, notes, err
}

// ends gives "cuda_oom at 9" for each run, with -1 for no step.
func ends(samples []sample.Sample) (runs []string) {
	for _, s := range samples {
		for _, exit := range s.Exits {
			step := s.Outputs[0].Progress.Or(sample.Progress{}).Step.Or(-1)
			runs = append(runs, fmt.Sprint(joblog.Judge(exit.Log).Cause, " at ", step))
		}
	}
	return runs
}

func TestRunsAndTheirEnds(t *testing.T) {
	chatter := strings.Repeat("[rank0]: node7 NCCL INFO comm 0x55 rank 0 - Abort"+strings.Repeat(".", 400)+"\n", 2500)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(steps(1, 9) + oom)
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"a death":                {steps(1, 9) + oom + gaveUp, []string{"cuda_oom at 9"}},
		"with no launcher":       {steps(1, 9) + strings.TrimSpace(bug), []string{"exception at 9"}},
		"before the first step":  {startUp + oom, []string{"cuda_oom at -1"}},
		"no error":               {steps(1, 9), []string{"unknown at 9"}},
		"an error lived through": {steps(1, 9) + oom + steps(10, 900), []string{"unknown at 900"}},
		"and a later one":        {steps(1, 9) + oom + steps(10, 900) + bug + gaveUp, []string{"exception at 900"}},
		"a slow peer":            {steps(1, 100) + oom + steps(99, 100) + gaveUp, []string{"cuda_oom at 100"}},
		"a run that resumes":     {steps(1, 9) + oom + gaveUp + steps(10, 20), []string{"cuda_oom at 9", "unknown at 20"}},
		"a run that starts anew": {steps(1, 9) + oom + startUp + steps(1, 4) + bug, []string{"cuda_oom at 9", "exception at 4"}},
		"a run with no steps":    {steps(1, 9) + oom + gaveUp + startUp + bug + gaveUp, []string{"cuda_oom at 9", "exception at -1"}},
		"a stuck watchdog":       {steps(1, 9) + "[rank0]: NCCL watchdog got stuck for 600 seconds\n" + steps(1, 5), []string{"nccl_timeout at 9", "unknown at 5"}},
		"a hang-up":              {steps(1, 9) + "Received Signals.SIGHUP death signal\n" + steps(1, 5), []string{"signal at 9", "unknown at 5"}},
		"a bus error":            {steps(1, 9) + "Bus error (core dumped)\n" + steps(1, 5), []string{"signal at 9", "unknown at 5"}},
		"steps after scancel":    {steps(1, 9) + cancelled + steps(10, 12), []string{"stopped at 12"}},
		"a run that is requeued": {steps(1, 9) + cancelled + startUp + steps(10, 12), []string{"stopped at 9", "unknown at 12"}},
		"a caught error, a fold": {steps(1, 9) + "ConnectionError: no upload\n" + steps(1, 8), []string{"unknown at 8"}},
		"much chatter after":     {steps(1, 9) + oom + chatter + gaveUp, []string{"cuda_oom at 9"}},
		"much chatter before":    {steps(1, 9) + chatter + oom + gaveUp, []string{"cuda_oom at 9"}},
		"a huge line":            {strings.Repeat("x", 3<<20) + "\n" + steps(1, 9) + oom, []string{"cuda_oom at 9"}},
		"a hole":                 {strings.Repeat("\x00", 1<<20) + steps(9, 9) + oom, []string{"cuda_oom at 9"}},
		"CRLF":                   {strings.ReplaceAll(steps(1, 9)+oom, "\n", "\r\n"), []string{"cuda_oom at 9"}},
		"no-break spaces":        {strings.ReplaceAll(steps(1, 9)+oom, " ", "\u00a0"), []string{"cuda_oom at 9"}},
		"UTF-16":                 {wide, []string{"cuda_oom at 9"}},
	} {
		samples, _, err := read(strings.NewReader(c.log))
		if got := ends(samples); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestOtherTextKeepsItsRefusal(t *testing.T) {
	for _, text := range []string{"", "Dear all,\nepochs: 100\nthe Error was mine.\n"} {
		if samples, _, err := read(strings.NewReader(text)); !errors.Is(err, errNoTable) || len(samples) > 0 {
			t.Errorf("%q gives %v, %v", text, samples, err)
		}
	}
}

func TestAnInputThatBreaksOffIsNoRunWithoutAnEnd(t *testing.T) {
	broken := errors.New("bad checksum")
	if _, _, err := read(io.MultiReader(strings.NewReader(steps(1, 9)), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestTimesAreTheLogsOrSaidToMeanNothing(t *testing.T) {
	samples, _, _ := read(strings.NewReader("[2026-03-02 20:00:00,123] go\n2026/03/02 22:10:00 - step 9 loss 2\n" + oom))
	got := samples[0].Time.Format(time.DateTime) + " to " + samples[1].Time.Format(time.DateTime)
	if got != "2026-03-02 20:00:00 to 2026-03-02 22:10:00" {
		t.Errorf("got %s", got)
	}
	if _, notes, _ := read(strings.NewReader(oom)); !strings.Contains(strings.Join(notes, " "), "mean nothing") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestOnlyTheLatestRunsAreKept(t *testing.T) {
	samples, notes, _ := read(strings.NewReader(strings.Repeat(steps(1, 2)+oom+gaveUp, maxRuns+5)))
	if len(ends(samples)) != maxRuns || !strings.Contains(strings.Join(notes, " "), "105 runs") {
		t.Errorf("got %d runs, and the notes %q", len(ends(samples)), notes)
	}
}

func TestWhatIsKeptOfARunIsBounded(t *testing.T) {
	var e ending
	line := strings.Repeat("x", 1000)
	for i := range 10_000 {
		e.add(line, i%3000 == 5)
		if kept := len(e.head) + len(e.tail); kept > 4*maxPartBytes || e.troubleEnd > kept {
			t.Fatalf("%d bytes are kept, and the trouble ends at %d", kept, e.troubleEnd)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("2026-03-02 22:10:00 " + steps(1, 3) + oom + gaveUp + startUp + steps(1, 2) + bug)
	f.Fuzz(func(t *testing.T, text string) {
		samples, _, err := read(strings.NewReader(text))
		if (err == nil) == (len(samples) == 0) {
			t.Errorf("got %d samples and %v", len(samples), err)
		}
		for pair := range slices.Chunk(samples, 2) {
			if pair[1].Time.Before(pair[0].Time) {
				t.Errorf("a run from %v to %v", pair[0].Time, pair[1].Time)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	var bars strings.Builder
	for step := range 100_000 {
		fmt.Fprintf(&bars, "\rEpoch %d:  30%%|███       | %d/60 [00:03<00:08,  4.00it/s, loss=0.125, v_num=3]", step/60, step%60)
	}
	text := bars.String() + "\n" + oom + gaveUp
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, _, err := read(strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}
