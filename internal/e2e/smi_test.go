package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// programDir makes a folder whose nvidia-smi is whatever create leaves at the path it is given.
func programDir(t testing.TB, create func(path string) error) string {
	t.Helper()
	dir := t.TempDir()
	if err := create(filepath.Join(dir, "nvidia-smi")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func linkDir(t testing.TB) string {
	t.Helper()
	return programDir(t, func(path string) error { return os.Symlink(testnode.Binary(t), path) })
}

// alone hides any real nvidia-smi, which would be handed what the tests mean to see refused.
func alone(node *testnode.Node) *testnode.Node {
	node.Env = append(node.Env, "PATH="+node.Dir)
	return node
}

func expectRun(t *testing.T, node *testnode.Node, args string, want testnode.Result) {
	t.Helper()
	if got := node.Run(strings.Fields(args)...); got != want {
		t.Errorf("%s gives\n%#v, want\n%#v", args, got, want)
	}
}

func TestSMIByEveryRoad(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	uuid := strings.TrimSpace(node.Run("-i", "1", "--query-gpu=uuid", "--format=csv,noheader").Stdout)
	link := filepath.Join(linkDir(t), "nvidia-smi")
	for _, road := range []struct{ binary, before string }{{node.Binary, ""}, {node.Binary, "smi "}, {link, ""}} {
		node.Binary = road.binary
		for args, want := range map[string]string{
			"-i " + uuid + " -L": "GPU 1: NVIDIA H100 80GB HBM3 (UUID: " + uuid + ")\n",
			"--query-gpu=index,memory.used,memory.reserved,memory.free --format=csv,noheader": "0, 20000 MiB, 480 MiB, 61079 MiB\n" +
				"1, 20000 MiB, 480 MiB, 61079 MiB\n",
			"--id=0000:19:00.0,0 --query-gpu=pci.bus,pci.sub_device_id,clocks.mem,clocks.max.sm --format=csv,noheader,nounits": "" +
				"0x19, 0x16C110DE, 2619, 1980\n0x18, 0x16C110DE, 2619, 1980\n",
			"-i 1 --query-compute-apps=pid,name,used_memory --format=csv": fmt.Sprintf(
				"pid, process_name, used_gpu_memory [MiB]\n%d, /opt/conda/bin/python3, 20000 MiB\n", job.Children[1].PID),
		} {
			expectRun(t, node, road.before+args, testnode.Result{Stdout: want})
		}
	}
}

func TestSMIAnswersEveryFieldOnAnyDriver(t *testing.T) {
	t.Parallel()
	var names []string
	for _, f := range smifield.OfGPU() {
		names = append(names, f.Spellings()...)
	}
	for _, library := range []testnode.Library{testnode.Newest, testnode.Driver440} {
		node := alone(testnode.New(t, 1))
		node.Library = library
		got := node.Run("--format=csv,noheader", "--query-gpu="+strings.Join(names, ","))
		cells := strings.Split(strings.TrimSpace(got.Stdout), ", ")
		if got.Code != 0 || len(cells) != len(names) || slices.Contains(cells, "") || slices.Contains(cells, "[Invalid Argument]") {
			t.Errorf("%s: %+v", library, got)
		}
		if table := node.Run("smi"); table.Code != 0 || !strings.Contains(table.Stdout, "No running processes found") || node.ListCalls() > 3 {
			t.Errorf("%s: %d lists, %+v", library, node.ListCalls(), table)
		}
	}
}

func TestSMINamesJobsRanksAndStrays(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Leak(job.Children)
	notebook := node.Start(testnode.Python("-m", "ipykernel"))
	node.Hold(notebook.PID, 0, 414)
	id := node.Look().Jobs[0].ID
	expectRun(t, node, "-i 0 --query-compute-apps=gpu_index,pid,job,rank,local_rank,stray --format=csv", testnode.Result{Stdout: fmt.Sprintf(
		"gpu_index, pid, job, rank, local_rank, stray\n0, %d, %s, 0, 0, No\n0, %d, %[2]s, 1, 1, Yes\n0, %[4]d, [N/A], [N/A], [N/A], No\n",
		job.Children[0].PID, id, job.Children[1].PID, notebook.PID)})
}

func TestReportReadsWhatSMIWrites(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 4)
	node.Leak(job.Children)
	for _, args := range []string{"smi", "--query-compute-apps=timestamp,gpu_uuid,pid,name,used_memory --format=csv"} {
		expectRun(t, node, args+" -f saved", testnode.Result{})
		doc := node.Look("report", "--json", "saved")
		if !slices.Equal(doc.Warnings(), []string{"stray"}) || show(doc.Finding("stray").Bytes) != fmt.Sprint(3*520<<20) {
			t.Errorf("%s is reported as\n%s", args, doc)
		}
	}
}

func TestSMIShowsMIGDevices(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	node.GPUs[0].Instances = 2
	node.Rows = []testnode.Row{{PID: node.Start(testnode.Python()).PID, MiB: 3000, Instance: 2}}
	if list := node.Run("-L").Stdout; !regexp.MustCompile(`^GPU 0: .*\n(  MIG .* Device  [01]: \(UUID: MIG-.*\)\n){2}$`).MatchString(list) {
		t.Errorf("-L prints\n%s", list)
	}
	table := node.Run("smi").Stdout
	if !regexp.MustCompile(`(?s)\|  0    2 .* 3000MiB / 40779MiB.*\|    0    2 .* 3000MiB \|`).MatchString(table) {
		t.Errorf("the table is\n%s", table)
	}
}

func TestSMIFailsAsNvidiaSMIDoes(t *testing.T) {
	t.Parallel()
	const query = "--query-gpu=index --format=csv,noheader"
	for _, c := range []struct {
		args   string
		change func(*testnode.Node)
		code   int
		stdout string
	}{
		{"--query-gpu=index,nonsense --format=csv", nil, 2, "Field \"nonsense\" is not a valid field to query.\n\n"},
		{"-q -d WEATHER", nil, 2, `Section "WEATHER"`},
		{"-d MEMORY", nil, 2, "Invalid combination"},
		{"dmon -s pz", nil, 2, "The value for -s"},
		{"pmon -s p", nil, 2, "The value for -s"},
		{"dmon -c 0", nil, 2, "The value for -c"},
		{"dmon -q", nil, 2, "ERROR: Option -q is not recognized."},
		{"pmon -i 7", nil, 6, "No devices were found\n"},
		{"dmon -c 1", func(n *testnode.Node) { n.GPUs[0].State = testnode.Lost }, 15, "# gpu"},
		{"pmon -c 1", func(n *testnode.Node) { n.GPUs[0].Error = 15 }, 15, "# gpu"},
		{"dmon -c 1", func(n *testnode.Node) { n.GPUs[0].Error = 15 }, 15, "# gpu"},
		{"-q -d MEMORY", func(n *testnode.Node) { n.GPUs[0].Error = 15 }, 15, "\n====="},
		{"-q -d PIDS", func(n *testnode.Node) { n.GPUs[0].Error = 15 }, 15, "\n====="},
		{"topo -m", func(n *testnode.Node) { n.GPUs[0].State = testnode.Lost }, 15, "Unable to determine the device handle for GPU0"},
		{"--query-gpu=index --format=json", nil, 2, `Format modifier "json"`},
		{"-L " + query, nil, 2, "Invalid combination"},
		{"smi -l soon", nil, 2, "The value for -l"},
		{"smi --bogus", nil, 2, "ERROR: Option --bogus is not recognized."},
		{"-i 7 " + query, nil, 6, "No devices were found\n"},
		{"-L", func(n *testnode.Node) { n.GPUs = nil }, 6, "No devices were found\n"},
		{query, func(n *testnode.Node) { n.InitCode = 9 }, 9, "NVIDIA-SMI has failed because it couldn't communicate"},
		{query, func(n *testnode.Node) { n.Library = testnode.NoLibrary }, 12, "NVIDIA-SMI couldn't find libnvidia-ml.so"},
		{query, func(n *testnode.Node) { n.InitCode = 18 }, 18, "Failed to initialize NVML: Driver/library version mismatch\n"},
		{query, func(n *testnode.Node) { n.GPUs[0].State = testnode.Lost }, 15,
			"Unable to determine the device handle for GPU0: GPU is lost\n1\n"},
		{"-i 1 " + query, func(n *testnode.Node) { n.GPUs[0].State = testnode.Hung }, 0, "1\n"},
	} {
		node := alone(testnode.New(t, 2))
		if c.change != nil {
			c.change(node)
		}
		if got := node.Run(strings.Fields(c.args)...); got.Code != c.code || !strings.HasPrefix(got.Stdout, c.stdout) {
			t.Errorf("%s gives %+v, want %d and %q", c.args, got, c.code, c.stdout)
		}
	}
}

func TestSMIHandsOnWhatItCannotDo(t *testing.T) {
	node := testnode.New(t, 1) // not parallel: a program that is still open for writing in another test's fork cannot be run
	script := func(text string) string {
		return programDir(t, func(path string) error { return os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o755) })
	}
	copied := programDir(t, func(path string) error {
		program, err := os.ReadFile(testnode.Binary(t))
		if err != nil {
			return err
		}
		return os.WriteFile(path, program, 0o755)
	})
	selves := "PATH=" + linkDir(t) + ":" + copied + ":" + script(`exec `+testnode.Binary(t)+` smi "$@"`)
	node.Env = []string{selves}
	if got := node.Run("smi", "-i", "0", "-pl", "300"); got.Code != 3 || got.Stdout != "" || !strings.Contains(got.Stderr, "-pl is not supported") {
		t.Errorf("with no real one: %+v", got)
	}
	node.Env = []string{selves + ":" + script(`echo "real: $*"; exit 7`)}
	expectHandedOn := func(lines ...string) {
		t.Helper()
		for _, args := range lines {
			expectRun(t, node, args, testnode.Result{Code: 7, Stdout: "real: " + args + "\n"})
		}
	}
	expectHandedOn("-q -x", "-L -pm 1", "--query-gpu=name,inforom.img --format=csv", "--query-gpu=name --format=json", "-L -i 0:1")
	expectHandedOn("-q", "-a", "-q -d MEMORY", "dmon -c 1", "dmon -h", "pmon -c 1", "topo -m", "nvlink -s", "nvlink -e")
	expectHandedOn("--help-query-gpu", "--help-query-compute-apps", "--help-query-retired-pages")
	if got := node.Run("--query-compute-apps=rank,nonsense"); got.Code != 2 {
		t.Errorf("a field that only ddptop has was handed on: %+v", got)
	}
	if got := node.Run("smi", "-h"); got.Code != 0 || !strings.Contains(got.Stdout, "NVIDIA System Management") {
		t.Errorf("ddptop's own help: %+v", got)
	}
	expectRun(t, node, "--query-gpu=count --format=csv", testnode.Result{Stdout: "count\n1\n"})
	node.Binary = filepath.Join(linkDir(t), "nvidia-smi")
	expectHandedOn("-h")
	node.Library = testnode.NoLibrary
	expectHandedOn("-L")
}

func TestDoctorNeverTurnsIntoTheRealSMI(t *testing.T) {
	node := testnode.New(t, 0) // not parallel, as above
	script := []byte("#!/bin/sh\necho the real one; exit 7\n")
	node.Env = []string{"PATH=" + programDir(t, func(path string) error { return os.WriteFile(path, script, 0o755) })}
	if got := node.Run("doctor"); got.Code != 0 || !strings.Contains(got.Stdout, "ddptop No devices were found, nvidia-smi the real one") {
		t.Errorf("%+v", got)
	}
}

func TestSMILoopFlushesAndEndsQuietly(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"interrupt", "interrupt while hung", "closed pipe"} {
		node := testnode.New(t, 1)
		cmd := node.Command("--query-gpu=utilization.gpu", "--format=csv", "-lms", "20")
		var stderr strings.Builder
		cmd.Stderr = &stderr
		pipe, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("it did not start", err)
		}
		want := "utilization.gpu [%]\n97 %\n97 %\n"
		got := make([]byte, len(want))
		if _, err := io.ReadFull(bufio.NewReader(pipe), got); err != nil || string(got) != want {
			t.Errorf("%s: read %q, %v", end, got, err)
		}
		if end == "interrupt while hung" {
			node.GPUs[0].State = testnode.Hung
			node.Publish()
		}
		if end == "closed pipe" {
			_ = pipe.Close()
		} else {
			_ = cmd.Process.Signal(os.Interrupt)
		}
		err = cmd.Wait()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); stderr.Len() > 0 || err != nil && status.Signal() != syscall.SIGPIPE {
			t.Errorf("%s: %v, %q", end, err, stderr.String())
		}
	}
}

func TestSMIGivesUpOnAHungDriver(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"-L", "nvlink -s"} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			node := alone(testnode.New(t, 1))
			if args == "-L" {
				node.GPUs[0].State = testnode.Hung
			}
			node.GPUs[0].Links.Blocked = true
			if got := node.Run(strings.Fields(args)...); got.Code != 255 || !strings.Contains(got.Stderr, "did not answer") {
				t.Errorf("%+v", got)
			}
		})
	}
}

// BenchmarkSMIQuery times the whole process. The stand-in answers at once, so all of it is ddptop's own.
func BenchmarkSMIQuery(b *testing.B) {
	node, _ := healthyJob(b, 8)
	for name, args := range map[string]string{
		"gpus":  "--query-gpu=index,uuid,utilization.gpu,memory.total,memory.used,memory.free,name,temperature.gpu --format=csv",
		"table": "smi",
		"ranks": "--query-compute-apps=pid,job,rank,stray --format=csv",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				cmd := node.Command(strings.Fields(args)...)
				b.StartTimer()
				if err := cmd.Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
