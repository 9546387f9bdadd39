package smilog

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestHolesOfNULs(t *testing.T) {
	hole := strings.Repeat("\x00", 2*maxLineBytes)
	read(t, hole+logHeader+firstRows+hole+laterRows+hole).expect(t, cleanResult, "")
	zeros := &withoutNULs{r: strings.NewReader(hole), holeBytes: maxHoleGiB<<30 - maxLineBytes}
	if _, err := io.ReadAll(zeros); err == nil || !strings.Contains(err.Error(), "NUL bytes is past the limit of") {
		t.Errorf("error is %v", err)
	}
}

func TestDatesAboveRowsWithNoTime(t *testing.T) {
	const header = "index, memory.used [MiB]\n"
	for _, c := range []struct{ text, want, first, note string }{
		{"Mon Mar  2 22:00:00 2026\n" + header + "0, 1\n1, 2\n0, 3\n1, 4\n", "22:00:00 0=1 1=2\n22:00:01 0=3 1=4", "03-02", "1 s after"},
		{"Mon Mar  2 22:00:00 2026\nmemory.used\n1\n2\n", "22:00:00 0=1\n22:00:01 0=2", "03-02", "1 s after"},
		{"Mon 03/02/2026 \n10:05 PM\n" + header + "0, 1\nMon 03/02/2026 \n10:06 PM\n" + header + "0, 2\n", "22:05:00 0=1\n22:06:00 0=2", "03-02", ""},
		{"22:05\n02.03.2026\n" + header + "0, 1\n22:06\n02.03.2026\n0, 2\n", "22:05:00 0=1\n22:06:00 0=2", "03-02", ""},
		{"02/03/2026\n22:05\n" + header + "0, 1\n02/03/2026\n22:06\n0, 2\n", "22:05:00 0=1\n22:06:00 0=2", "03-02", "read with the day first"},
		{"03/12/2026\n23:59\n" + header + "0, 1\n03/13/2026\n00:00\n0, 2\n", "23:59:00 0=1\n00:00:00 0=2", "03-12", ""},
	} {
		got := read(t, c.text)
		got.expect(t, c.want, c.note)
		if day := got.samples[0].Time.Format("01-02"); day != c.first {
			t.Errorf("%q starts on %s", c.text, day)
		}
	}
}

// watched is a capture in the manner of ncurses: one whole frame, and then only what changed.
func watched(text string, changes ...string) string {
	capture := "$ watch nvidia-smi\r\n\x1b[?1049h\x1b[1;40r\x1b(B\x1b[m\x1b[H\x1b[2JEvery 2.0s: nvidia-smi\x1b[1;70Hn1: Mon Mar  2 22:00:00 2026"
	for i, text := range strings.Split(text, "\n") {
		capture += fmt.Sprintf("\r\x1b[%dd%s", i+3, strings.ReplaceAll(text, "      ", "\x1b[6C"))
	}
	return capture + "\x1b[40;99H" + strings.Join(changes, "\x1b[40;99H") + "\x1b[40;1H\x1b[?1049l\r\x1b>$ exit\r\n"
}

func TestEveryFrameOfWatch(t *testing.T) {
	const lastRowGoes = "\x1b[24;40r\x1b[24;1H\x1b[M\x1b[1;40r"
	read(t, watched(newTable, "\x1b[1;92H2\x1b[3;19H2\x1b[10;49H6", lastRowGoes+"\x1b[1;92H4\x1b[3;19H4")).expect(t,
		"22:00:00 0=9520[41=9000][42=520] 1=-[77=-]\n22:00:02 0=9620[41=9000][42=520] 1=-[77=-]\n22:00:04 0=9620[41=9000][42=520] 1=-", "")
	read(t, watched("index, memory.used [MiB]\n0, 100 MiB", "\x1b[1;92H2\x1b[4;4H2")).expect(t,
		"22:00:00 0=100\n22:00:02 0=200", "Skipped 1 line") // the prompt

	_, undated, _ := strings.Cut(newTable, "\n")
	const heading = "\x1b[H\x1b[2JEvery 2.0s: nvidia-smi      n1: Mon Mar  2 22:00:0%d 2026\n\n"
	got := read(t, fmt.Sprintf(heading, 0)+undated+fmt.Sprintf(heading, 2)+undated)
	got.expectSame(t, read(t, newTable+strings.Replace(newTable, "22:00:00", "22:00:02", 1)))
}

func FuzzScreen(f *testing.F) {
	fuzzRead(f, watched(oldTable, "\x1b[2;9r\x1b[4;4H\x1b[2Lx\x1b[3b\x1b[2P\x1b[2@\x1bM"))
}

func TestALostGPUIsThatGPUsError(t *testing.T) {
	const lost = "Unable to determine the device handle for "
	const log = "index, memory.used\n0, 1\n1, 2\n"
	for text, want := range map[string]string{
		lost + "GPU 0000:0B:00.0: GPU is lost.  Reboot the system to recover this GPU\n": "0=GPU is lost",
		lost + "GPU2: 0000:C1:00.0: Unknown Error\n" + newTable:                          "2=Unknown Error",
		newTable + lost + "GPU0000:18:00.0: Unknown Error\n":                             "|0=Unknown Error",
		log + lost + "GPU1: Unknown Error\n0, 1\n0, 1\n":                                 "|1=Unknown Error|",
		log + "0, 1\n" + lost + "GPU0000:0B:00.0: Unknown Error\n":                       "|1=Unknown Error",
		log + lost + "gpu 0000:0B:00.0: Unknown Error\n":                                 "2=Unknown Error",
		log + lost + "GPU0: Unknown Error\n" + log:                                       "|0=Unknown Error|",
	} {
		var got []string
		for _, s := range read(t, text).samples {
			got = append(got, errorsOf(s))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%q: errors %q, want %q", text, got, want)
		}
	}
}

func errorsOf(s sample.Sample) (text string) {
	for _, g := range s.GPUs {
		if g.Err != "" {
			text += fmt.Sprintf("%d=%s", g.Index, g.Err)
		}
	}
	return text
}

func TestOtherToolsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"n1  Mon Mar  2 22:00:00 2026\n[0] NVIDIA L40S | 77°C,  96 % | 11848 / 46068 MB | user(11821M)\n": "gpustat",
		"{\n\"query_time\": \"2026-03-02T22:00:00\",\n\"memory.used\": 5,\n}\n":                           "gpustat",
		"# gpu    pwr  gtemp  mtemp\n# Idx      W      C      C\n    0     45     65      -\n":            "dmon",
		"#Time, gpu, pwr, gtemp\n22:00:00, 0, 45, 65\n22:00:01, 0, 45, 65\n":                              "dmon",
		"# gpu         pid   type     sm\n    0       41     C     97\n":                                  "pmon",
		"_timestamp,system.gpu.0.memoryAllocated,system.gpu.0.temp\n1774217100,50,60\n":                   "W&B",
		"\"Relative Time (Process)\",\"run-1 - system/gpu.0.memoryAllocatedBytes\"\n\"15\",\"9\"\n":       "W&B",
	} {
		if err := readIn(time.UTC, text).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", text, err, want)
		}
	}
}

func TestALogWithNoMemorySaysSo(t *testing.T) {
	read(t, "timestamp, index, utilization.gpu\n1774217100, 0, 5\n").expect(t, "22:05:00 0=-", "no memory figures")
	read(t, "timestamp, index, memory.used\n1774217100, 0, [N/A]\n").expect(t, "22:05:00 0=-", "no memory figures")
}
