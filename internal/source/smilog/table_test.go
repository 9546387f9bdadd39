package smilog

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const newGPUs = `Mon Mar  2 22:00:00 2026
+-----------------------------------------------------------------------------------------+
| NVIDIA-SMI 610.12                 KMD Version: 610.12        CUDA UMD Version: 13.3     |
+-----------------------------------------+------------------------+----------------------+
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
|=========================================+========================+======================|
|   0  NVIDIA L40S                    On  |   00000000:18:00.0 Off |                    2 |
| 41%   59C    P0            229W /  350W |    9520MiB /  46068MiB |     97%      Default |
|                                         |                        |                  N/A |
+-----------------------------------------+------------------------+----------------------+
|   1  NVIDIA GB10                    On  |   0000000F:01:00.0  On |                  N/A |
|ERR!   44C    P0             11W /  N/A  | Not Supported          |      0%      Default |
|                                         |                        |                  N/A |
+-----------------------------------------+------------------------+----------------------+
`

const processHeading = `
+-----------------------------------------------------------------------------------------+
| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|=========================================================================================|
`

const rule = "+-----------------------------------------------------------------------------------------+\n"

const processRows = `|    0   N/A  N/A              41      C   python                                 9000MiB |
|    0   N/A  N/A              42    M+C   python                                  520MiB |
|    1   N/A  N/A              77    C+G   C:\Program Files\viewer.exe              N/A   |
`

const newTable = newGPUs + processHeading + processRows + rule

const oldTable = `+-----------------------------------------------------------------------------+
| NVIDIA-SMI 396.26                 Driver Version: 396.26                    |
|===============================+======================+======================|
|   3  Tesla K80           Off  | 0000:04:00.0     Off |                    0 |
| N/A   75C    P2   123W / 149W |   8010MiB / 11441MiB |     98%      Default |
+-------------------------------+----------------------+----------------------+
| Processes:                                                       GPU Memory |
|=============================================================================|
|    3      1032      C   run --api_key=abc123                        8000MiB |
+-----------------------------------------------------------------------------+
`

const migTable = `|   0  NVIDIA A100                    On  |   00000000:18:00.0 Off |                   On |
| N/A   52C    P0            132W /  400W |                  N/A   |     N/A      Default |
| MIG devices:                                                                            |
|  0    2   0   0  |            3000MiB / 20096MiB    | 42      0 |  3   0    2    0    0 |
|                  |               0MiB / 32767MiB    |           |                       |
| Processes:                                                                              |
|    0    2    0               41      C   python                                 2990MiB |
`

func mib(n int64) opt.Value[int64] { return opt.Of(n * sample.MiB) }

func TestTableGivesEveryFigure(t *testing.T) {
	want := sample.Sample{
		Time: time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC), Origin: sample.FromTable,
		Host: sample.Host{Name: "file", Driver: "610.12", CUDA: "13.3"},
		GPUs: []sample.GPU{{
			Name: "NVIDIA L40S", BusID: "00000000:18:00.0", UncorrectedECC: opt.Of(2), FanPercent: opt.Of(41), TemperatureC: opt.Of(59),
			PowerMilliW: opt.Of(229000), PowerCapMilliW: opt.Of(350000), UtilPercent: opt.Of(97),
			Memory: sample.Memory{TotalBytes: mib(46068), UsedBytes: mib(9520), FreeBytes: mib(36548)},
			Rows: []sample.Row{
				{PID: 41, Name: "python", Kinds: sample.Compute, Bytes: mib(9000)},
				{PID: 42, Name: "python", Kinds: sample.Compute | sample.MPSClient, Bytes: mib(520)},
			},
		}, {
			Index: 1, Name: "NVIDIA GB10", BusID: "0000000F:01:00.0", TemperatureC: opt.Of(44), PowerMilliW: opt.Of(11000), UtilPercent: opt.Of(0),
			Rows: []sample.Row{{PID: 77, Name: `C:\Program Files\viewer.exe`, Kinds: sample.Compute | sample.Graphics}},
		}},
	}
	read(t, newTable).expectSame(t, result{samples: []sample.Sample{want}})
}

func TestOldTableWithNoDate(t *testing.T) {
	got := read(t, oldTable)
	got.expect(t, "00:00:00 3=8010[1032=8000]", "gives no time")
	if name := got.samples[0].GPUs[0].Rows[0].Name; name != "run --api_key=***" {
		t.Errorf("name is %q", name)
	}
}

func TestMIGTable(t *testing.T) {
	g := read(t, migTable).samples[0].GPUs[0]
	want := []sample.Instance{{ID: 2, Memory: sample.Memory{TotalBytes: mib(20096), UsedBytes: mib(3000), FreeBytes: mib(17096)}}}
	if !reflect.DeepEqual(g.Instances, want) || g.Rows[0].Instance != opt.Of(2) || g.UsedBytes.Known() || g.UtilPercent.Known() {
		t.Errorf("read %+v", g)
	}
}

func TestTableAsPeoplePasteIt(t *testing.T) {
	eachLine := func(change func(string) string) string {
		var out strings.Builder
		for text := range strings.Lines(newTable) {
			out.WriteString(change(strings.TrimSuffix(text, "\n")) + "\n")
		}
		return out.String()
	}
	collapse := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for name, text := range map[string]string{
		"collapsed":      eachLine(collapse),
		"one line":       collapse(newTable),
		"bars lost":      eachLine(replacing("|", "\t")),
		"srun label":     eachLine(func(s string) string { return "0: " + s }),
		"logger":         eachLine(func(s string) string { return "train | INFO | " + s }),
		"notebook":       eachLine(func(s string) string { return `   "` + s + `\n",` }),
		"JSON string":    strings.ReplaceAll(newTable, "\n", `\n`),
		"under watch":    "Every 2.0s: nvidia-smi    node7: " + newTable,
		"interleaved":    eachLine(func(s string) string { return s + "\nstep 5 | loss 0.31 | 12%|██  | 5/40 [00:02<00:14]" }),
		"no closing bar": eachLine(replacing("MiB |", "MiB ")),
	} {
		t.Run(name, func(t *testing.T) { read(t, text).expectSame(t, read(t, newTable)) })
	}
}

func TestProcessHalfAlone(t *testing.T) {
	for _, text := range []string{processHeading + processRows + rule, processRows} {
		read(t, text).expect(t, "00:00:00 0=-[41=9000][42=520] 1=-[77=-]", "gives no time")
	}
}

func TestManyTables(t *testing.T) {
	const full, idle = " 0=9520[41=9000][42=520] 1=-[77=-]", " 0=0 1=-"
	at := func(clock, table string) string { return strings.Replace(table, "22:00:00", clock, 1) }
	empty := strings.Replace(newGPUs, "9520", "   0", 1) + processHeading + "|  No running processes found |\n" + rule
	read(t, newTable+"Epoch 2\n"+at("22:00:05", empty)).expect(t, "22:00:00"+full+"\n22:00:05"+idle, "")
	read(t, at("22:00:05", empty)+newTable).expect(t, "22:00:00"+full+"\n22:00:05"+idle, "read from its end")
	torn := at("22:00:05", newTable[:len(newTable)-len(rule)-120])
	read(t, newTable+torn).expect(t, "22:00:00"+full, "cut short")
}

func TestTablesWithHiddenProcessesAreALog(t *testing.T) {
	hidden := newGPUs + processHeading + rule
	if one := read(t, hidden); one.samples[0].Origin != sample.FromTable || !strings.Contains(one.notes, "lists no process") {
		t.Errorf("one table: %v, %q", one.samples[0].Origin, one.notes)
	}
	for _, text := range []string{hidden, newGPUs} {
		two := read(t, text+strings.Replace(text, "22:00:00", "22:01:00", 1))
		if len(two.samples) != 2 || two.samples[0].Origin != sample.FromGPULog || two.samples[1].Origin != sample.FromGPULog {
			t.Errorf("two tables: %+v", two.samples)
		}
	}
}
