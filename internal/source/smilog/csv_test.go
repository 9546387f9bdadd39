package smilog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

const (
	logHeader = "timestamp, index, memory.used [MiB], memory.total [MiB], utilization.gpu [%], power.draw [W]\n"
	firstRows = `2026/03/22 22:00:00.000, 0, 1200 MiB, 24576 MiB, 0 %, 70.25 W
2026/03/22 22:00:00.004, 1, 1300 MiB, 24576 MiB, 0 %, 71.25 W
`
	laterRows = `2026/03/22 22:00:05.000, 0, 12000 MiB, 24576 MiB, 97 %, 320.25 W
2026/03/22 22:00:05.004, 1, 13000 MiB, 24576 MiB, 98 %, 321.25 W
2026/03/22 22:00:10.000, 0, 12040 MiB, 24576 MiB, 97 %, 320.25 W
2026/03/22 22:00:10.004, 1, 13040 MiB, 24576 MiB, 98 %, 321.25 W
`
	cleanLog    = logHeader + firstRows + laterRows
	cleanResult = "22:00:00 0=1200 1=1300\n22:00:05 0=12000 1=13000\n22:00:10 0=12040 1=13040"

	processLog = `timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]
2026/03/22 22:00:00.000, GPU-aa, 41, python, 9000 MiB
2026/03/22 22:00:00.000, GPU-aa, 42, python, 520 MiB
2026/03/22 22:00:00.003, GPU-bb, 42, viewer --size=1,2, [N/A]
2026/03/22 22:00:01.000, GPU-aa, 43, python, 100 MiB
`
)

func rewriting(pattern, with string) func(string) string {
	return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
}

func inTurn(changes ...func(string) string) func(string) string {
	return func(text string) string {
		for _, change := range changes {
			text = change(text)
		}
		return text
	}
}

func TestLogGivesEveryFigure(t *testing.T) {
	got := read(t, "timestamp, driver_version, index, name, uuid, pci.bus_id, memory.free [MiB], memory.total [MiB], utilization.gpu [%], "+
		"temperature.gpu, fan.speed [%], power.draw [W], power.limit [W], ecc.errors.uncorrected.volatile.total, "+
		"clocks_throttle_reasons.hw_slowdown, clocks_event_reasons.active, clocks.current.sm [MHz], "+
		"pcie.link.gen.current, pcie.link.gen.max, pcie.link.width.current, pcie.link.width.max\n"+
		"2026/03/22 22:00:00.250, 580.1, 3, L40S, GPU-aa, 00000000:18:00.0, 24 MiB, 1024 MiB, 97 %, "+
		"59, [N/A], 70.25 W, 350.00 W, 1, Active, 0x40, 1980 MHz, 3, 4, 8, 16\n")
	got.expectSame(t, result{samples: []sample.Sample{{
		Time: time.Date(2026, 3, 22, 22, 0, 0, 250e6, time.UTC), Origin: sample.FromGPULog, Host: sample.Host{Name: "file", Driver: "580.1"},
		GPUs: []sample.GPU{{
			Index: 3, Name: "L40S", UUID: "GPU-aa", BusID: "00000000:18:00.0", UtilPercent: opt.Of(97), TemperatureC: opt.Of(59),
			Memory:      sample.Memory{TotalBytes: mib(1024), UsedBytes: mib(1000), FreeBytes: mib(24)},
			PowerMilliW: opt.Of(70250), PowerCapMilliW: opt.Of(350000), UncorrectedECC: opt.Of(1), SMClockMHz: opt.Of(1980),
			ClockReasons: sample.HardwareSlowdown | sample.HardwareThermal,
			PCIe:         sample.PCIeLink{Generation: opt.Of(3), MaxGeneration: opt.Of(4), Width: opt.Of(8), MaxWidth: opt.Of(16)},
		}},
	}}})
}

func TestLogAsPeopleSaveItAgain(t *testing.T) {
	noUnits, semicolons := rewriting(` (MiB|%|W)`, ""), replacing(", ", ";")
	for name, change := range map[string]func(string) string{
		"no units":         noUnits,
		"tabs":             replacing(", ", "\t"),
		"decimal commas":   inTurn(noUnits, semicolons, rewriting(`(\d)\.(\d)`, "$1,$2")),
		"thousands points": inTurn(semicolons, rewriting(`(\d{3} MiB)`, ".$1")),
		"thousands commas": rewriting(`(\d+)(\d{3}) MiB`, `"$1,$2"`),
		"thousands spaces": rewriting(`(\d{3} MiB)`, "\u00a0$1"),
		"floats":           inTurn(replacing("24576 MiB", "2.4576E+04"), replacing(" MiB", ".0")),
		"GiB":              replacing("total [MiB]", "total (GiB)", "24576 MiB", "24"),
		"all quoted":       rewriting(`([^,\n]+)`, `"$1"`),
		"line as one cell": rewriting(`(.+)`, `"$1"`),
		"empty column":     replacing("\n", ",\n"),
		"row numbers":      inTurn(rewriting(`(?m)^2`, "7,2"), replacing("timestamp", ",timestamp")),
		"Markdown":         inTurn(replacing(", ", " | "), rewriting(`(.+)`, "| $1 |")),
		"title":            func(s string) string { return "sep=,\nGPU memory, run 7,,,\n,,,\n" + s + ",,,,,\n" },
		"header again":     replacing(firstRows, firstRows+logHeader),
		"header anywhere":  rewriting(`(.*, 1, .*)`, logHeader+"$1"),
		"header later":     replacing(logHeader+firstRows, firstRows+logHeader),
		"capitals":         replacing(logHeader, strings.ToUpper(logHeader)),
		"own header":       replacing(logHeader, "Time,GPU,mem_used_mb,Memory Total,gpu_util_pct,power_w\n"),
		"unit in words":    replacing("used [MiB]", "Used [Mi B]"),
		"no header":        replacing(logHeader, ""),
		"command above": inTurn(noUnits, replacing(logHeader,
			"$ nvidia-smi --query-gpu=timestamp,index,memory.used,memory.total,utilization.gpu,power.draw --format=csv,noheader,nounits\n")),
		"date apart":    replacing("timestamp", "date, time", "/22 22", "/22, 22"),
		"other columns": replacing(laterRows, rewriting(`(?m)^(.*?), (.*)`, "$2, $1")(logHeader+laterRows)),
	} {
		t.Run(name, func(t *testing.T) { read(t, change(cleanLog)).expectSame(t, read(t, cleanLog)) })
	}
}

func TestSpellingsOfTime(t *testing.T) {
	want := time.Date(2026, 3, 22, 22, 5, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-22 22:05:00", "2026-03-22T22:05:00Z", "2026-03-23T03:35:00+05:30", "2026-03-22 17:05:00.000 -0500", "22.03.2026 22:05",
		"22/03/2026 22:05:00", "3/22/2026 10:05:00 PM", "3/22/26 22:05", "22 Mar 2026 22:05:00", "22-Mar-26 22:05", "March 22, 2026 10:05 pm",
		"Sun Mar 22 22:05:00 UTC 2026", "20260322_220500", "1774217100", "1774217100.000", "1774217100000", "46103.92013888889",
		"Sunday, March 22, 2026 10:05:00 PM", "Sun, 22 Mar 2026 23:05:00 +0100", "Sun Mar 22 22:05:00 CET 2026", "Sun Mar 22 18:05:00 -04 2026",
		"Sun 22 Mar 2026 10:05:00 PM UTC", "2026-03-22 22:05:00,000", "2026-03-22T22:05", "2026/3/22 22:05",
	} {
		if got := read(t, "timestamp;memory.used\n"+text+";1\n").samples[0].Time; !got.Equal(want) {
			t.Errorf("%s is read as %v", text, got)
		}
	}
}

// timed makes a log of one GPU whose memory counts its rows.
func timed(stamps ...string) string {
	text := "timestamp;index;memory.used\n"
	for i, stamp := range stamps {
		text += fmt.Sprintf("%s;0;%d\n", stamp, i+1)
	}
	return text
}

func TestOrderOfDayAndMonthComesFromTheLog(t *testing.T) {
	for _, c := range []struct{ first, second, want string }{
		{"12/03/2026 10:00", "13/03/2026 10:00", "2026-03-12"},
		{"12/03/2026 23:59", "12/04/2026 00:00", "2026-12-03"},
		{"03/03/2026 10:00", "04/03/2026 10:00", "2026-03-03"},
	} {
		got := read(t, timed(c.first, c.second)).samples
		if got[0].Time.Format(time.DateOnly) != c.want || got[1].Time.Sub(got[0].Time) > 24*time.Hour {
			t.Errorf("%s and %s are read as %v and %v", c.first, c.second, got[0].Time, got[1].Time)
		}
	}
}

func TestTimeNeverGoesBack(t *testing.T) {
	for name, c := range map[string]struct{ text, want, note string }{
		"overlap": {timed("10:00:00", "10:00:10", "10:00:20", "10:00:05", "10:00:15", "10:00:30"),
			"10:00:00 0=1\n10:00:10 0=2\n10:00:20 0=3\n10:00:30 0=6", "Time goes back at line 5: skipped 2 samples"},
		"clock set back": {timed("10:00:00", "10:00:10", "09:00:20", "09:00:30"),
			"10:00:00 0=1\n10:00:10 0=2\n10:00:20 0=3\n10:00:30 0=4", "set back 1 time, first by 60 min at line 4"},
		"file twice": {strings.Repeat(timed("10:00", "11:00", "12:00"), 2), "10:00:00 0=1\n11:00:00 0=2\n12:00:00 0=3", "skipped 3 samples"},
		"one ahead":  {timed("10:00", "10:01", "19:00", "10:02"), "10:00:00 0=1\n10:01:00 0=2\n10:02:00 0=4", "skipped 1 sample"},
		"no seconds": {timed("10:00", "10:00", "10:01", "10:01"), "10:00:00 0=1\n10:00:30 0=2\n10:01:00 0=3\n10:01:30 0=4", "spread evenly"},
		"no hours":   {timed("59:58.0", "00:02.0"), "00:59:58 0=1\n01:00:02 0=2", "no date"},
		"no times":   {"index, memory.used\n0, 1\n1, 2\n0, 3\n1, 4\n", "00:00:00 0=1 1=2\n00:00:01 0=3 1=4", "taken as 1 s apart"},
		"date lines": {"Sun Mar 22 22:00:00 2026\nindex, memory.used\n0, 1\nSun Mar 22 22:00:09 2026\nindex, memory.used\n0, 2\n",
			"22:00:00 0=1\n22:00:09 0=2", ""},
	} {
		t.Run(name, func(t *testing.T) { read(t, c.text).expect(t, c.want, c.note) })
	}
	rows := slices.Collect(strings.Lines(firstRows + laterRows))
	slices.Reverse(rows)
	read(t, logHeader+strings.Join(rows, "")).expect(t, cleanResult, "read from its end")
}

func TestTheHourThatComesTwice(t *testing.T) {
	for zone, hour := range map[string]string{"America/New_York": "2026/11/01 01", "Europe/Berlin": "2026/10/25 02"} {
		location, err := time.LoadLocation(zone)
		if err != nil {
			t.Fatal(err)
		}
		before, _ := time.ParseInLocation("2006/01/02 15", hour[:12]+string(hour[12]-1), location)
		var stamps []string
		for step := range 16 {
			stamps = append(stamps, before.Add(time.Duration(step)*15*time.Minute).Format("2006/01/02 15:04:05"))
		}
		got := readIn(location, timed(stamps...))
		if len(got.samples) != 16 || got.samples[15].Time.Sub(before) != 225*time.Minute || got.notes != "" {
			t.Errorf("%s: read\n%s\n%s", zone, got, got.notes)
		}
	}
}

func TestBadLinesAreSkippedAndCounted(t *testing.T) {
	for _, bad := range []string{
		" %, 45918 MiB", "26/03/22 22:00:02.000, 0, 1 MiB, 2 MiB, 0 %, 7.25 W", "00:02.000, 0, 1 MiB, 2 MiB, 0 %, 7.25 W",
		"2026/03/22 22:00:02.000, 0, 12" + firstRows[:62], "2026/03/22 22:00:02.000, 0, 1 MiB, 2 MiB, 0 %, 7",
		"2026/03/22 22:00:02.000, 0, about 1, 2 MiB, 0 %, 7.25 W", "Total, 3, 9 MiB, 9 MiB, 9 %, 9 W", `"torn quote`,
	} {
		read(t, logHeader+firstRows+strings.TrimSpace(bad)+"\n"+laterRows).expect(t, cleanResult, "Skipped 1 line, line 4")
	}
	read(t, "index,memory.used\n0,12000\n0,120").expect(t, "00:00:00 0=12000", "line 3: it is cut short")
	lost := strings.Replace(cleanLog, "2026/03/22 22:00:05.000, 0, ", "", 1)
	read(t, lost).expect(t, strings.Replace(cleanResult, " 0=12000", "", 1), "Skipped 1 line")
}

func TestAHeaderThatRunsIntoARowIsNoHeader(t *testing.T) {
	torn := "timestamp, index, memory.used [MiB], mem" + firstRows[10:]
	read(t, torn[:strings.Index(torn, "\n")+1]+firstRows+laterRows).expect(t, cleanResult, "no header")
}

func TestUnknownIsNotZero(t *testing.T) {
	for _, cell := range []string{"[N/A]", "[Not Supported]", "N/A", "", "NaN", "#VALUE!"} {
		read(t, strings.Replace(cleanLog, "12000 MiB", cell, 1)).expect(t, strings.Replace(cleanResult, "12000", "-", 1), "")
	}
	if g := read(t, strings.Replace(cleanLog, "1200 MiB", "[GPU is lost]", 1)).samples[0].GPUs[0]; g.Err != "GPU is lost" {
		t.Errorf("read %+v", g)
	}
}

func TestGPUsWithNoIndex(t *testing.T) {
	unnamed := replacing(" index,", "", ", 0,", ",", ", 1,", ",")(cleanLog)
	read(t, unnamed).expect(t, cleanResult, "taken as 2 GPUs in order")
	read(t, replacing("index", "uuid", ", 0,", ", GPU-f,", ", 1,", ", GPU-a,")(cleanLog)).expect(t, cleanResult, "first appear")
	read(t, "memory.used [MiB]\n1 MiB\n2 MiB\nmemory.used [MiB]\n3 MiB\n4 MiB\n").
		expect(t, "00:00:00 0=1 1=2\n00:00:01 0=3 1=4", "2 GPUs")
	read(t, "timestamp,memory.used\n1774217100.0,1\n1774217100.1,2\n1774217100.2,3\n").
		expect(t, "22:05:00 0=1\n22:05:00 0=2\n22:05:00 0=3", "GPU 0's")
}

func TestFieldsNameTheColumns(t *testing.T) {
	const text = "1774217100, x, 1, 500\n1774217101, x, 1, 600\n"
	read(t, text, "timestamp", "-", "index", "memory.used").expect(t, "22:05:00 1=500\n22:05:01 1=600", "")
	for fields, want := range map[string]string{
		"index,memory.used": "no row fits --fields; line 1: it has", "indx,memory.used": `"indx" is no field`, "index,name": "no column of used",
	} {
		if err := readIn(time.UTC, text, strings.Split(fields, ",")...).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", fields, err, want)
		}
	}
}

func TestProcessLog(t *testing.T) {
	got := read(t, processLog)
	got.expect(t, "22:00:00 0=-[41=9000][42=520] 1=-[42=-]\n22:00:01 0=-[43=100]", "first appear")
	if s := got.samples[0]; s.Origin != sample.FromTable || s.GPUs[1].Rows[0].Name != "viewer --size=1,2" {
		t.Errorf("read %+v", s)
	}
}

func TestEveryHeaderThatWeWriteIsRead(t *testing.T) {
	for _, f := range smifield.OfGPU() {
		if got := columnOf(f.Header(), gpuFields()); got.Field != f {
			t.Errorf("%s is read as %s", f.Header(), got.Names)
		}
	}
}
