package smi

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/source/smilog"
)

// fakeDriver has one card, and keeps what it was asked.
type fakeDriver struct {
	facts     map[smifield.ID]smifield.Reading
	processes []smifield.Process
	refusal   smifield.Code
	slices    []smifield.Slice
	asked     []smifield.ID
	lists     sample.Kinds
}

func (d *fakeDriver) Versions() (string, string)        { return d.facts[smifield.DriverVersion].Text, "13.1" }
func (d *fakeDriver) Read() []sample.GPU                { panic("a whole look was not asked for") }
func (d *fakeDriver) Slices(int, bool) []smifield.Slice { return d.slices }

func (d *fakeDriver) ListProcesses(_ int, lists sample.Kinds) ([]smifield.Process, smifield.Code) {
	d.lists |= lists
	return d.processes, d.refusal
}

func (d *fakeDriver) ProcessUse(int, time.Time) map[int]smifield.Use {
	return map[int]smifield.Use{4100: {SM: 93, Decoder: 4}}
}

func (d *fakeDriver) NVLinks(int) ([]smifield.NVLink, smifield.Code) { return nil, smifield.OK }
func (d *fakeDriver) PCIePath(int, int) smifield.Reading             { panic("there is one card") }

func (d *fakeDriver) Attributes(_ int, ids ...smifield.ID) []smifield.Reading {
	readings := make([]smifield.Reading, len(ids))
	for i, id := range ids {
		d.asked = append(d.asked, id)
		var known bool
		readings[i], known = d.facts[id]
		if !known && id.OfDriver() {
			readings[i].Code = smifield.NotSupported
		}
	}
	return readings
}

func number(n uint64) smifield.Reading { return smifield.Reading{Number: n} }
func mib(n uint64) smifield.Reading    { return number(n << 20) }

func process(pid int, kinds sample.Kinds, bytes opt.Value[int64]) smifield.Process {
	return smifield.Process{Row: sample.Row{PID: pid, Kinds: kinds, Bytes: bytes}}
}

func workstation() *fakeDriver {
	return &fakeDriver{
		facts: map[smifield.ID]smifield.Reading{
			smifield.Count: number(1), smifield.Index: number(0), smifield.DriverVersion: {Text: "590.10.02"},
			smifield.NVMLVersion: {Text: "13.590.10.02"}, smifield.Name: {Text: "NVIDIA RTX PRO 6000 Blackwell Workstation"},
			smifield.UUID: {Text: "GPU-aa"}, smifield.BusID: {Text: "00000000:3B:00.0"}, smifield.Serial: {Text: "1650923001234"},
			smifield.PCIBus: number(0x3b), smifield.PCIDomain: number(0), smifield.PCIDeviceID: number(0x2bb110de),
			smifield.Persistence: number(0), smifield.DisplayActive: number(1), smifield.ECCMode: number(0), smifield.ComputeMode: number(3),
			smifield.Fan: number(100), smifield.Temperature: number(71), smifield.PState: number(2), smifield.UtilGPU: number(8),
			smifield.PowerDraw: number(99955), smifield.PowerEnforced: number(600000), smifield.Reasons: number(0x24),
			smifield.MemoryUsed: number(9000<<20 + 1), smifield.MemoryTotal: mib(97887), smifield.RemappedPending: number(0),
			smifield.VBIOS: {Code: smifield.NoPermission}, smifield.ClockSM: {Code: 999}, smifield.MemoryTemperature: number(0),
		},
		processes: []smifield.Process{
			process(4100, sample.Compute, opt.Of(8000*sample.MiB)), process(77, sample.Compute|sample.Graphics, opt.Value[int64]{}),
		},
	}
}

func output(t *testing.T, d driver, args string) string {
	t.Helper()
	r, failed := parse(strings.Fields(args))
	s := &session{request: r, driver: d, now: func() time.Time { return time.Date(2026, 3, 2, 22, 0, 1, 5e6, time.UTC) }}
	s.nameOf = func(pid int) (string, bool) { return "/home/someone/miniforge3/envs/train/bin/python", pid == 4100 }
	if failed == nil {
		failed = s.choose()
	}
	if failed != nil {
		t.Fatalf("%s: %+v", args, failed)
	}
	text, _ := s.look()
	return s.header() + text
}

func TestQueries(t *testing.T) {
	const bare = " --format=csv,noheader"
	for args, want := range map[string]string{
		"--query-gpu=timestamp,gpu_uuid,memory.used,power.draw,clocks.mem --format=csv": "timestamp, uuid, memory.used [MiB], power.draw [W], " +
			"clocks.current.memory [MHz]\n2026/03/02 22:00:01.005, GPU-aa, 9001 MiB, 99.95 W, [N/A]\n",
		"--query-gpu=fan.speed":                                                              "fan.speed [%]\n100 %\n",
		"--query-gpu=fan.speed --format=noheader":                                            "100 %\n",
		"--query-gpu fan.speed,PState --format csv,nounits":                                  "fan.speed [%], pstate\n100, P2\n",
		"--query-gpu=pci.domain,pci.bus,pci.device_id" + bare:                                "0x0000, 0x3B, 0x2BB110DE\n",
		"--query-gpu=compute_mode,display_active,remapped_rows.pending" + bare:               "Exclusive_Process, Enabled, No\n",
		"--query-gpu=vbios_version,clocks.sm,temperature.memory" + bare:                      "[Insufficient Permissions], [Unknown Error], N/A\n",
		"--query-gpu=display_mode" + bare:                                                    "[Requested functionality has been deprecated]\n",
		"--query-gpu=clocks_throttle_reasons.active" + bare:                                  "0x0000000000000024\n",
		"--query-gpu=clocks_event_reasons.sw_power_cap,clocks_event_reasons.gpu_idle" + bare: "Active, Not Active\n",
		"-i 1650923001234 --query-compute-apps=gpu_index,pid,name,used_memory" + bare: "0, 4100, /home/someone/miniforge3/envs/train/bin/python, " +
			"8000 MiB\n0, 77, [Not Found], [N/A]\n",
		"--version": "NVIDIA-SMI version  : 590.10.02\nNVML version        : 590.10\nDRIVER version      : 590.10.02\nCUDA Version        : 13.1\n",
	} {
		if got := output(t, workstation(), args); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", args, got, want)
		}
	}
}

func TestOnlyWhatWasAskedForIsRead(t *testing.T) {
	d := workstation()
	output(t, d, "-i 0 --query-gpu=memory.used --format=csv")
	if want := []smifield.ID{smifield.Count, smifield.Index, smifield.MemoryUsed}; !slices.Equal(d.asked, want) || d.lists != 0 {
		t.Errorf("asked for %v and lists %b, want %v", d.asked, d.lists, want)
	}
}

func TestTable(t *testing.T) {
	want := "Mon Mar  2 22:00:01 2026       \n" + plainRule +
		"| NVIDIA-SMI 590.10.02              Driver Version: 590.10.02      CUDA Version: 13.1     |\n" + cardHeading +
		"|   0  NVIDIA RTX PRO 6000 Blackwe... Off |   00000000:3B:00.0  On |                  Off |\n" +
		"|100%   71C    P2             99W /  600W |    9001MiB /  97887MiB |      8%   E. Process |\n" +
		"|                                         |                        |                  N/A |\n" + cardRule + processHeading +
		"|    0   N/A  N/A            4100      C   .../miniforge3/envs/train/bin/python   8000MiB |\n" +
		"|    0   N/A  N/A              77    C+G   [Not Found]                                N/A |\n" + plainRule
	if got := output(t, workstation(), ""); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestMIGIsListedAndReadBack(t *testing.T) {
	d := workstation()
	d.facts[smifield.MIGMode] = number(1)
	if table := output(t, d, ""); !strings.Contains(table, "|  No MIG devices found ") {
		t.Errorf("with no slices:\n%s", table)
	}
	d.slices = []smifield.Slice{{Name: "RTX MIG 1g.24gb", UUID: "MIG-bb", GPUInstance: number(3), UsedBytes: mib(8010), TotalBytes: mib(24000)}}
	d.processes = d.processes[:1]
	d.processes[0].Instance, d.processes[0].ComputeInstance = opt.Of(3), number(0)
	if list := output(t, d, "-L"); !strings.HasSuffix(list, "(UUID: GPU-aa)\n  MIG 1g.24gb     Device  0: (UUID: MIG-bb)\n") {
		t.Errorf("-L prints\n%s", list)
	}
	table := output(t, d, "")
	if !strings.Contains(table, "|    0    3    0             4100      C   ") {
		t.Errorf("the process's row differs:\n%s", table)
	}
	for row := range strings.Lines(table) {
		if strings.HasPrefix(row, "|") && len(row) != len(plainRule) {
			t.Errorf("out of line: %s", row)
		}
	}
	var g sample.GPU
	notes, err := smilog.Read(strings.NewReader(table), smilog.Options{}, func(s sample.Sample) { g = s.GPUs[0] })
	if err != nil || len(notes) > 0 {
		t.Fatal(err, notes)
	}
	row := d.processes[0].Row
	row.Name = g.Rows[0].Name
	if len(g.Instances) != 1 || g.Instances[0].UsedBytes != opt.Of(8010*sample.MiB) || !reflect.DeepEqual(g.Rows, []sample.Row{row}) {
		t.Errorf("read back %+v", g)
	}
}

func TestHelpListsFieldsThatCanAllBeQueried(t *testing.T) {
	var names []string
	for _, match := range regexp.MustCompile(`\n\n"([^"]+)"`).FindAllStringSubmatch(help(helpGPUs), -1) {
		names = append(names, match[1])
	}
	header, _, _ := strings.Cut(output(t, workstation(), "--format=csv --query-gpu="+strings.Join(names, ",")), "\n")
	got := strings.Split(regexp.MustCompile(` \[.*?]`).ReplaceAllString(header, ""), ", ")
	if !slices.Equal(got, names) || len(names) != len(smifield.OfGPU()) {
		t.Errorf("help has %v, the header %v", names, got)
	}
}

func TestLoopFlags(t *testing.T) {
	for args, want := range map[string]time.Duration{
		"-l": defaultLoop, "-l -i 0": defaultLoop, "-l 2": 2 * time.Second, "--loop=3": 3 * time.Second,
		"-lms 250": 250 * time.Millisecond, "--loop-ms=50": 50 * time.Millisecond,
	} {
		if r, failed := parse(strings.Fields(args)); failed != nil || r.loop != want {
			t.Errorf("%s: %v, %+v", args, r.loop, failed)
		}
	}
}

func TestClaims(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/local/bin/nvidia-smi": true, "nvidia-smi --version": true, "ddptop -L": true, "ddptop -i 0 -l 1 --query-gpu=name": true,
		"ddptop --format=csv --query-gpu=name": true, "ddptop -l -q": true, "ddptop --id=0 -lms 100": true, "ddptop topo -m": true,
		"ddptop -q": true, "ddptop -a": true, "ddptop dmon": true, "ddptop pmon -c 1": true, "ddptop nvlink -s": true, "ddptop -d MEMORY -q": true,
		"ddptop": false, "ddptop -i 0": false, "ddptop -l 1": false, "ddptop --version": false, "ddptop --json": false, "ddptop -h": false,
		"ddptop replay": false, "ddptop --job -q": false, "ddptop report -L": false, "ddptop -i 0 --once": false,
	} {
		if got := Claims(strings.Fields(line)); got != want {
			t.Errorf("%s: %v", line, got)
		}
	}
}
