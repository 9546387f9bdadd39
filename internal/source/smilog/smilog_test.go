package smilog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

type result struct {
	samples []sample.Sample
	notes   string
	err     error
}

func readIn(location *time.Location, text string, fields ...string) (r result) {
	options := Options{Fields: fields, Host: "file", Location: location}
	notes, err := Read(strings.NewReader(text), options, func(s sample.Sample) { r.samples = append(r.samples, s) })
	r.notes, r.err = strings.Join(notes, " "), err
	return r
}

func read(t *testing.T, text string, fields ...string) result {
	t.Helper()
	r := readIn(time.UTC, text, fields...)
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r
}

// String gives a line a Sample: "22:00:00 0=100 1=200[41=190]", in MiB.
func (r result) String() string {
	var lines []string
	for _, s := range r.samples {
		text := s.Time.Format(time.TimeOnly)
		for _, g := range s.GPUs {
			text += fmt.Sprintf(" %d=%s", g.Index, humanize.Maybe(g.UsedBytes, humanize.MiB))
			for _, row := range g.Rows {
				text += fmt.Sprintf("[%d=%s]", row.PID, humanize.Maybe(row.Bytes, humanize.MiB))
			}
		}
		lines = append(lines, text)
	}
	return strings.Join(lines, "\n")
}

func (r result) expect(t *testing.T, want, note string) {
	t.Helper()
	if r.String() != want {
		t.Errorf("read\n%s\nwant\n%s", r, want)
	}
	if !strings.Contains(r.notes, note) || note == "" && r.notes != "" {
		t.Errorf("notes are %q, want %q", r.notes, note)
	}
}

func (r result) expectSame(t *testing.T, clean result) {
	t.Helper()
	if !reflect.DeepEqual(r.samples, clean.samples) {
		t.Errorf("read\n%+v\nwant\n%+v", r.samples, clean.samples)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func TestEitherFormatIsReadHoweverItWasSaved(t *testing.T) {
	for name, change := range map[string]func(string) string{
		"CRLF":            replacing("\n", "\r\n"),
		"CR":              replacing("\n", "\r"),
		"CRCRLF":          replacing("\n", "\r\r\n"),
		"double spaced":   replacing("\n", "\n\n"),
		"no-break spaces": replacing(" ", "\u00a0"),
		"HTML spaces":     replacing(" ", "&nbsp;"),
		"Latin-1 spaces":  replacing(" ", "\xa0"),
		"coloured":        replacing("\n", "\x1b[0m\n\x1b[32m"),
		"holes":           replacing("\n", "\n\x00\x00\x00"),
		"BOM":             func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			return inUTF16(binary.LittleEndian, "\ufeff"+strings.Repeat("🙂.", 3000)+"\n"+s)
		},
		"UTF-16 BE":       func(s string) string { return inUTF16(binary.BigEndian, "\ufeff"+s) },
		"UTF-16, no BOM":  func(s string) string { return inUTF16(binary.LittleEndian, s) },
		"no last newline": strings.TrimSpace,
		"quoted":          func(s string) string { return "> > " + strings.ReplaceAll(s, "\n", "\n> > ") },
		"fenced":          func(s string) string { return "Memory, again:\n```text\n" + s + "```\n" },
	} {
		for format, clean := range map[string]string{"table": newTable, "log": cleanLog} {
			t.Run(name+"/"+format, func(t *testing.T) {
				got := read(t, change(clean))
				got.expectSame(t, read(t, clean))
				if got.notes != "" {
					t.Errorf("notes: %s", got.notes)
				}
			})
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	var manyProcesses, manyPIDs strings.Builder
	for pid := range maxProcesses + 1 {
		fmt.Fprintf(&manyProcesses, "| %d %d C python 1MiB |\n", pid%8, pid+1)
		fmt.Fprintf(&manyPIDs, "%d, GPU-%d, 1 MiB\n", pid+1, pid%8)
	}
	for _, c := range []struct{ text, want string }{
		{"", "empty"},
		{"epoch 1, loss 0.3\nepoch 2, loss 0.2\n", "found no nvidia-smi table"},
		{"PK\x03\x04 workbook", "save the sheet as CSV"},
		{strings.Repeat("\x01\x02z", 400), "not text"},
		{"title\n" + strings.Repeat("x", 2*maxLineBytes), "line 2: its length in bytes is past the limit of 1048576"},
		{"index, memory.used\n256, 1\n", "line 2: the count of GPUs is past the limit of 256"},
		{"| 256 7 C python 1MiB |\n", "line 1: the count of GPUs"},
		{manyProcesses.String(), "line 8193: the count of processes"},
		{"pid, gpu_uuid, used_memory\n" + manyPIDs.String(), "line 8194: the count of processes"},
		{"timestamp, index, memory.used\n" + strings.Repeat("1762903990, 0, 1\n", maxHeldRows+2), "time does not advance"},
		{"timestamp, index, memory.used\n", "line 1: the header has no rows"},
		{"name, driver_version\nH100, 580.1\n", "line 1: the header has no column of used or free memory"},
		{"timestamp, memory.used\nnoon, 1\n", `line 2: "noon" is no time`},
		{"timestamp, memory.used\n02/03/2026 10:00:00, 1\n", `line 2: the date in "02/03/2026 10:00:00" could have its day or its month first`},
		{"host, index, memory.used\na, 0, 1\nb, 0, 1\n", `line 3: the log has rows of hosts "a" and "b"`},
		{"memory.used\n100\n9000\n101\n9001\n102\n9002\n", "2 GPUs in turn"},
		{"timestamp, pid, used_memory\n1762903990, 7, 1\n1762903990, 7, 2\n", "line 3: pid 7 comes twice"},
		{"time,gpu,memory.used\n10,0,1\n20,0,1\n30,0,1\n10,1,1\n20,1,1\n30,1,1\n", "line 5: time starts again for GPU 1"},
		{"2026/03/02 22:00:00, 0, 100, 97\n2026/03/02 22:00:01, 0, 100, 97\n", "line 1: the log has no header, and no unit"},
		{"0, 100 MiB\n1, 100 MiB\n", "used or free memory; name its 2 columns as the query did, such as --fields"},
		{"900 MiB, 1000 MiB\n800 MiB, 1000 MiB\n700 MiB, 1000 MiB\n", "used or free memory"},
	} {
		if err := readIn(time.UTC, c.text).err; err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: error %v, want %q", c.text, err, c.want)
		}
	}
}

func TestAFailingInputIsAnError(t *testing.T) {
	broken := errors.New("unexpected end of archive")
	for _, text := range []string{strings.Repeat(cleanLog, 9), inUTF16(binary.LittleEndian, cleanLog)} {
		input := io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken))
		if _, err := Read(input, Options{}, func(sample.Sample) {}); !errors.Is(err, broken) {
			t.Errorf("error is %v", err)
		}
	}
}

func TestTheFormatWithHistoryWins(t *testing.T) {
	got := read(t, newTable+cleanLog)
	got.expectSame(t, read(t, cleanLog))
	if !strings.Contains(got.notes, "The table at line 3 was left out") {
		t.Errorf("notes: %s", got.notes)
	}
	for _, query := range []string{"index, memory.used [MiB]\n0, 5 MiB\n", "name, driver_version\nH100, 580.1\n"} {
		read(t, query+newTable).expectSame(t, read(t, newTable))
	}
}

func fuzzRead(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := readIn(time.UTC, text)
		shown := r.notes + fmt.Sprint(r.err)
		if r.err == nil && len(r.samples) == 0 {
			t.Error("neither Samples nor an error")
		}
		for i, s := range r.samples {
			if i > 0 && s.Time.Before(r.samples[i-1].Time) {
				t.Errorf("time goes back at Sample %d", i)
			}
			for j, g := range s.GPUs {
				if j > 0 && g.Index <= s.GPUs[j-1].Index || g.Index >= maxGPUs || min(g.UsedBytes.Or(0), g.FreeBytes.Or(0)) < 0 {
					t.Errorf("bad GPU: %+v", g)
				}
				shown += " " + g.Name + " " + g.UUID + " " + g.BusID + " " + s.Host.Driver
				for _, row := range g.Rows {
					shown += " " + row.Name
				}
			}
		}
		if sanitize.Clean(shown) != shown {
			t.Errorf("unclean text: %q", shown)
		}
	})
}

func FuzzTable(f *testing.F) { fuzzRead(f, newTable, oldTable, migTable, oldTable+oldTable) }

func FuzzCSV(f *testing.F) {
	_, rows, _ := strings.Cut(cleanLog, "\n")
	fuzzRead(f, cleanLog, rows, processLog, "date;time;memory.used\n22.03.2026;10:00 PM;\"1.234\"\n", "time,memory.used\n59:59.0,1\n00:01.0,2\n")
}

// writeLog writes a log of 8 GPUs at 1 Hz as it is read, so that only the reader's memory is measured.
func writeLog(seconds int) io.Reader {
	r, w := io.Pipe()
	go func() {
		start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
		round := []byte("timestamp, index, memory.used [MiB], memory.total [MiB], utilization.gpu [%], power.draw [W]\n")
		for second := range seconds {
			stamp := start.Add(time.Duration(second) * time.Second).Format("2006/01/02 15:04:05.00")
			for gpu := range byte(8) {
				round = append(append(round, stamp...), '0'+gpu, ',', ' ', '0'+gpu)
				round = append(round, ", 45918 MiB, 81559 MiB, 97 %, 612.35 W\n"...)
			}
			if len(round) > 60<<10 || second == seconds-1 {
				_, _ = w.Write(round)
				round = round[:0]
			}
		}
		_ = w.Close()
	}()
	return r
}

func BenchmarkLog(b *testing.B) {
	for _, days := range []int{1, 10} {
		b.Run(humanize.Count(days, "day"), func(b *testing.B) {
			var stats runtime.MemStats
			for b.Loop() {
				samples := 0
				_, err := Read(writeLog(days*86400), Options{Location: time.UTC}, func(sample.Sample) { samples++ })
				if err != nil || samples != days*86400 {
					b.Fatalf("%d Samples, %v", samples, err)
				}
			}
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.HeapSys)/float64(sample.MiB), "heap-MiB")
		})
	}
}

func BenchmarkTables(b *testing.B) {
	const tables = 3600
	_, undated, _ := strings.Cut(newTable, "\n")
	text := strings.Repeat(undated, tables)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		samples := 0
		if _, err := Read(strings.NewReader(text), Options{}, func(sample.Sample) { samples++ }); err != nil || samples != tables {
			b.Fatalf("%d Samples, %v", samples, err)
		}
	}
}
