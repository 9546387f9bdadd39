package e2e

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// background starts a command that the test then ends, or that ends with the test.
func background(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	return cmd
}

func awaitReport(t *testing.T, node *testnode.Node, phrase string, args ...string) {
	t.Helper()
	testnode.Eventually(t, func() error {
		if got := node.Run(append([]string{"report"}, args...)...); !strings.Contains(got.Stdout, phrase) {
			return fmt.Errorf("the report lacks %q:\n%s%s", phrase, got.Stdout, got.Stderr)
		}
		return nil
	})
}

func TestADeathSurvivesKill9AndNeedsNoDriverAfterwards(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 2)
	job := node.StartInShell(`"$@" 2>>log`, testnode.Torchrun(2, "=train.py", "--api_key=swordfish"))
	node.Place(job.Children, 70000)
	recorders := []*exec.Cmd{background(t, node.Command("record", "--interval=0.1")), background(t, node.Command("record", "--interval=0.1"))}
	awaitReport(t, node, "70000")
	node.Hold(job.Children[1].PID, 1, 80900)
	awaitReport(t, node, "80900")
	node.Print(job, "[rank1]: torch.OutOfMemoryError: CUDA out of memory.\n")
	node.Kill(job.Tree()...)
	awaitReport(t, node, "(cuda_oom)")
	for _, recorder := range recorders {
		_ = recorder.Process.Kill()
	}
	node.Library = testnode.NoLibrary

	doc := node.Look("report")
	expect(t, "jobs", len(doc.Jobs), 1)
	expect(t, "who died", show(doc.Finding("job_died").Where[0].Rank), "1")
	expect(t, "the secret is in it", strings.Contains(doc.Text, "swordfish"), false)

	rows, err := csv.NewReader(strings.NewReader(node.Run("report", "--csv").Stdout)).ReadAll()
	if err != nil || len(rows) < 5 || rows[1][3] != "'=train.py --api_key=***" || rows[1][7] != "70000" {
		t.Errorf("the CSV is %v (%v)", rows, err)
	}

	expect(t, "packing", node.Run("report", "-o", "job.zst").Code, 0)
	expect(t, "packing over a file", node.Run("report", "-o", "job.zst").Code, 2)
	packed := node.Look("report", "job.zst").Jobs[0]
	expect(t, "the packed job", packed.ID+" "+packed.End.Cause+" "+mib(packed.Ranks[1].PeakBytes), doc.Jobs[0].ID+" cuda_oom 80900")

	screen := node.Terminal(100, 30, "replay")
	screen.Expect("replay", "ran out of GPU memory")
	screen.Press("x")
	screen.Expect("Nothing can be stopped")
}

func TestZstdReadsHistory(t *testing.T) {
	t.Parallel()
	zstd := testnode.Need(t, "zstd")
	node, _ := healthyJob(t, 2)
	expect(t, "exit status", node.Run("record", "--for=0.3", "--interval=0.1").Code, 0)
	files, _ := filepath.Glob(filepath.Join(node.Dir, ".local/state/ddptop/*.zst"))
	lines, err := exec.Command(zstd, append([]string{"-dc"}, files...)...).Output()
	if err != nil || !strings.HasPrefix(string(lines), `{"ddptop_recording":1,`) || !strings.Contains(string(lines), "train.py") {
		t.Errorf("%v: %s", err, lines)
	}
}

func TestAViewThatIsStartedAgainPicksUpHistory(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Place(job.Children, 55*1024)
	first := node.Terminal(120, 40)
	awaitReport(t, node, "56320")
	first.Press("q")
	first.Wait()
	node.Place(job.Children, 20*1024)
	node.Terminal(120, 40, "--no-record").Expect("20.0  55.0")
	files, _ := filepath.Glob(filepath.Join(node.Dir, ".local/state/ddptop/*.zst"))
	for _, file := range files {
		expect(t, "the one writer", strings.Split(filepath.Base(file), "_")[2], strings.Split(filepath.Base(files[0]), "_")[2])
	}
}

func TestTheViewGoesOnWithoutADisk(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Env = append(node.Env, "XDG_STATE_HOME=/dev/null")
	node.Terminal(120, 40).Expect("History is not being saved", job.Children[1].PID)
}

func TestRecordUntilEnded(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	recorder := node.Command("record", "--until-ended", "--interval=0.1", "-o", "run.zst")
	if err := recorder.Start(); err != nil {
		t.Fatal(err)
	}
	awaitReport(t, node, "20000", "run.zst")
	node.Kill(job.Tree()...)
	if err := recorder.Wait(); err != nil {
		t.Fatal(err)
	}
	expect(t, "state", node.Look("report", "run.zst").Jobs[0].State, "ended")
}

func TestOtherUsersCommandLinesAreNotRecorded(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	node.AsNobody()
	for user, recorded := range map[string]bool{"": false, "all": true} {
		got := node.Run("record", "-o", "-", "--for=0.1", "--user="+user)
		expect(t, "with --user="+user+", the command is recorded", strings.Contains(got.Stdout, "train.py"), recorded)
		expect(t, "the job is recorded", strings.Contains(got.Stdout, "torchrun"), true)
	}
}

func TestReportRefusesClearly(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	if err := errors.Join(os.WriteFile(filepath.Join(node.Dir, "prose"), []byte("hello\n"), 0o600),
		os.WriteFile(filepath.Join(node.Dir, "future"), []byte(`{"ddptop_recording":99}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	for args, phrase := range map[string]string{
		"": "no history", "absent": "no such file", "prose": "prose", "future": "newer ddptop", "--since=soon": "--since",
	} {
		if got := node.Run(strings.Fields("report " + args)...); got.Code != 2 || !strings.Contains(got.Stderr, phrase) {
			t.Errorf("report %s: %+v", args, got)
		}
	}
}

func TestRecordForNoTimeIsOneLookAndAFileGivenTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 2)
	expect(t, "exit status", node.Run("record", "--for=0", "-o", "run.zst").Code, 0)
	expect(t, "lines of CSV", strings.Count(node.Run("report", "--csv", "run.zst", "run.zst").Stdout, "\n"), 3)
	expect(t, "with no such job", node.Run("record", "--for=0", "--job=absent").Code, 0)
	expect(t, "with one GPU", node.Run("record", "--for=0", "-i", "1", "--job=train", "-o", "one.zst").Code, 0)
	expect(t, "its job stays whole", len(node.Look("report", "one.zst").Jobs[0].Ranks), 2)

	node.Env = append(node.Env, "XDG_STATE_HOME=/dev/null")
	if got := node.Run("record", "--for=0"); got.Code != 2 || strings.Count(got.Stderr, "History is not being saved") != 1 {
		t.Errorf("with nowhere to write: %+v", got)
	}
}

func TestLogsGiveOneSpanInEitherOrder(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 0)
	for name, day := range map[string]string{"early": "2026/03/01", "late": "2026/03/02"} {
		log := fmt.Sprintf("timestamp, index, memory.used [MiB]\n%s 10:00:00.000, 0, 9000 MiB\n%[1]s 10:00:01.000, 0, 9000 MiB\n", day)
		write(t, filepath.Join(node.Dir, name), log, 0o600)
	}
	awaitReport(t, node, "2026-03-01 10:00:00 to 2026-03-02 10:00:01", "early", "late")
	awaitReport(t, node, "2026-03-01 10:00:00 to 2026-03-02 10:00:01", "late", "early")
}

// narrowPipe returns a pipe that is too small for one look at 8 ranks, so that the first write to it stalls.
func narrowPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	const capacityBytes = 4096
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = reader.Close()
		_ = writer.Close()
	})
	got, err := unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, capacityBytes)
	if err != nil {
		t.Fatal(err)
	}
	if got > capacityBytes {
		t.Skipf("skipped: this kernel's smallest pipe holds %d bytes", got)
	}
	return reader, writer
}

func TestAStalledOutputDoesNotHoldUpTheExit(t *testing.T) {
	t.Parallel()
	node, _ := healthyJob(t, 8)
	recorder := node.Command("record", "-o", "-", "--for=0.2")
	_, recorder.Stdout = narrowPipe(t)
	_ = recorder.Run()
	expect(t, "record's exit status", recorder.ProcessState.ExitCode(), 2)

	printed, stdout := narrowPipe(t)
	looper := node.Command("--json", "-l", "1")
	looper.Stdout = stdout
	background(t, looper)
	_ = stdout.Close()
	if _, err := printed.Read(make([]byte, 1)); err != nil { // it is now inside a write that cannot end
		t.Fatal(err)
	}
	_ = looper.Process.Signal(syscall.SIGTERM)
	_ = looper.Wait()
	expect(t, "the exit status after TERM", looper.ProcessState.ExitCode(), 128+int(syscall.SIGTERM))
}
