package cli

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	const mib = 1 << 20
	for text, wantMiB := range map[string]size{
		"16G": 16384, "16GiB": 16384, "16GB": 16384, "16 gb": 16384, "16Gi": 16384, "16000M": 16000, "16000MiB": 16000, "1.5g": 1536, ".5G": 512,
		"16": 0, "16000": 0, "": 0, "G": 0, "0G": 0, "-1G": 0, "1,5G": 0, "NaNG": 0, "16X": 0, "99999999999999999999G": 0,
	} {
		var got size
		err := got.Set(text)
		if got != wantMiB*mib || (err != nil) != (wantMiB == 0) {
			t.Errorf("%q gives %d and %v, want %d MiB", text, got, err, wantMiB)
		}
	}
}

func TestANightsWaitFillsNoLog(t *testing.T) {
	lines := func(news func(second int) string) (count int) {
		var notices waitNotices
		for second := range 8 * 3600 {
			if notices.isDue(news(second), time.Unix(int64(second), 0)) {
				count++
			}
		}
		return count
	}
	if got := lines(func(int) string { return "the same" }); got != 1 {
		t.Errorf("%d lines of the same news", got)
	}
	if got := lines(strconv.Itoa); got < 10 || got > 30 {
		t.Errorf("%d lines of ever-changing news", got)
	}
}

func TestASlipGetsASuggestion(t *testing.T) {
	for line, want := range map[string]string{
		"reprot":             `unknown command "reprot". Did you mean ddptop report?`,
		"reprot --since 12h": "Did you mean ddptop report?",
		"fre -n 2":           "Did you mean ddptop free?",
		"once":               "Did you mean ddptop --once?",
		"xyzzy":              `unknown command "xyzzy"; see ddptop --help`,
		"--jsno":             "Did you mean --json?",
		"check --fro 1":      "Did you mean --for?",
		"demo strys":         "Did you mean strays?",
		"check --xyzzy":      "unknown flag: --xyzzy; see ddptop check --help",
		"free -n 0":          "1 or more",
		"free --memory 16":   "with its unit",
		"--line --json":      "not both",
	} {
		root := Command()
		root.SetArgs(strings.Fields(line))
		if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
