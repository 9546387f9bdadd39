package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func TestSMIFormsAnswerOnAnyDriver(t *testing.T) {
	t.Parallel()
	for _, library := range []testnode.Library{testnode.Newest, testnode.Driver440} {
		node, job := healthyJob(t, 2)
		alone(node).Library = library
		for args, want := range map[string]string{
			"-q":                    "BAR1 Memory Usage Total : 256 MiB Used : 6 MiB Free : 250 MiB Conf Compute Protected Memory Usage Total : N/A",
			"-q -i 1 -d PIDS":       fmt.Sprintf("Process ID : %d Type : C Name : /opt/conda/bin/python3 Used GPU Memory : 20000 MiB", job.Children[1].PID),
			"dmon -c 1 -s vte -i 1": "errs 1 - - 291 97 7 0 -",
			"pmon -c 1 -s um":       fmt.Sprintf("1 %d C 97 48 - - - - 20000 - python3", job.Children[1].PID),
			"topo -m":               "GPU1 PIX X 0-47,96-143",
			"nvlink -s":             "Device does not have or support Nvlink",
		} {
			got := node.Run(strings.Fields(args)...)
			if got.Code != 0 || !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), want) || strings.Contains(got.Stdout, "Invalid") {
				t.Errorf("%s, %s: no %q in %+v", library, args, want, got)
			}
		}
	}
}

func TestSMILogHasTemperaturesBelowZero(t *testing.T) {
	t.Parallel()
	if got := alone(testnode.New(t, 1)).Run("-q", "-d", "TEMPERATURE"); !strings.Contains(got.Stdout, ": -8 C\n") {
		t.Errorf("%+v", got)
	}
}

func TestSMIMonitorStopsAtItsCount(t *testing.T) {
	t.Parallel()
	got := alone(testnode.New(t, 3)).Run("pmon", "-c", "2", "-i", "0,2", "-s", "m")
	const round = "    0          -     -      -      -    -              \n    2          -     -      -      -    -              \n"
	if _, rows, _ := strings.Cut(got.Stdout, "name \n"); got.Code != 0 || rows != round+round {
		t.Errorf("%+v", got)
	}
}

func TestSMITopology(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		links   testnode.Links
		library testnode.Library
		want    string
	}{
		{"no NVLinks", testnode.Links{}, testnode.Newest, "SYS\tSYS\t X \tPIX\t48-95,144-191\t1\t\tN/A\n"},
		{"a switch", testnode.Links{NVLinks: 18}, testnode.Newest, "NV18\tNV18\t X \tNV18\t"},
		{"links down", testnode.Links{NVLinks: 18, NVLinksDown: 2}, testnode.Newest, "NV16\tNV16\t X \tNV16\t"},
		{"all down", testnode.Links{NVLinks: 4, NVLinksDown: 4}, testnode.Newest, "SYS\tSYS\t X \tPIX\t"},
		{"bridges", testnode.Links{NVLinks: 4, FarEnd: testnode.Neighbour}, testnode.Newest, "SYS\tSYS\t X \tNV4\t"},
		{"bridges, old driver", testnode.Links{NVLinks: 4, FarEnd: testnode.Neighbour}, testnode.Driver440, "SYS\tSYS\t X \tNV4\t"},
		{"a switch, old driver", testnode.Links{NVLinks: 6}, testnode.Driver440, "N/A\tN/A\t X \tN/A\t"},
		{"far end untold", testnode.Links{NVLinks: 18, FarEnd: testnode.Untold}, testnode.Newest, "N/A\tN/A\t X \tN/A\t"},
	} {
		node := alone(testnode.New(t, 4))
		node.Library = c.library
		for i := range node.GPUs {
			node.GPUs[i].Links = c.links
		}
		got := node.Run("topo", "-m")
		const header = "\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n"
		if got.Code != 0 || !strings.HasPrefix(got.Stdout, header) || !strings.Contains(got.Stdout, "\nGPU2\t"+c.want) {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}

func TestSMINVLinkStatus(t *testing.T) {
	t.Parallel()
	node := alone(testnode.New(t, 4))
	node.GPUs[0].Links = testnode.Links{NVLinks: 3, NVLinksDown: 1}
	node.GPUs[1].Links = testnode.Links{NVLinks: 3, NVLinksDown: 3}
	node.GPUs[2].Links = testnode.Links{NVLinks: 1, FieldError: 3}
	node.GPUs[3].Instances = 2
	for index, want := range []string{
		"\t Link 0: <inactive>\n\t Link 1: 26.562 GB/s\n\t Link 2: 26.562 GB/s\n",
		"NVML: Unable to retrieve NVLink information as all links are inActive\n",
		"\t Link 0: N/A\n",
		"Nvlink queries are not supported for Devices in MIG mode\n",
	} {
		got := node.Run("nvlink", "--status", "-i", fmt.Sprint(index))
		if first, rest, _ := strings.Cut(got.Stdout, "\n"); got.Code != 0 || !strings.HasPrefix(first, fmt.Sprint("GPU ", index)) || rest != want {
			t.Errorf("GPU %d: %+v", index, got)
		}
	}
}

func TestSMINamesWhatItDoesNotSupport(t *testing.T) {
	t.Parallel()
	node := alone(testnode.New(t, 1))
	for args, what := range map[string]string{
		"-q -x": "-x", "-q -d MEMORY,ecc": "-d ECC", "topo -p2p r": "topo -p2p", "topo": "topo without -m", "nvlink -e": "nvlink -e",
		"dmon --gpm-metrics 2": "dmon --gpm-metrics",
	} {
		if got := node.Run(strings.Fields(args)...); got.Code != 3 || got.Stdout != "" || !strings.Contains(got.Stderr, what+" is not supported") {
			t.Errorf("%s: %+v", args, got)
		}
	}
}
