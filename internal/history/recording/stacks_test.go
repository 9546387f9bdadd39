package recording

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func readAt(pid, line int) sample.StackRead {
	frames := []sample.Frame{{File: "model.py", Line: line, Function: "forward"}, {File: "train.py", Line: 9, Function: "main"}}
	return sample.StackRead{PID: pid, At: time.UnixMilli(5000), Stack: &sample.Stack{Frames: frames}}
}

func linesOf(t *testing.T, looks ...[]sample.StackRead) []string {
	t.Helper()
	var text bytes.Buffer
	e := NewEncoder(&text)
	for _, reads := range looks {
		if err := e.Encode(sample.Sample{Time: time.UnixMilli(5000), Stacks: reads}); err != nil {
			t.Fatal(err)
		}
	}
	return strings.SplitAfter(text.String(), "\n")
}

func readsIn(t *testing.T, lines ...string) (reads []sample.StackRead) {
	t.Helper()
	samples, _, err := readAll([]byte(strings.Join(lines, "")))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range samples {
		reads = append(reads, s.Stacks...)
	}
	return reads
}

func TestEqualStacksAreWrittenOnceAndShared(t *testing.T) {
	lines := linesOf(t, []sample.StackRead{readAt(1, 41)}, []sample.StackRead{readAt(2, 41)})
	if reads := readsIn(t, lines...); strings.Contains(lines[2], "calls") || reads[0].Stack != reads[1].Stack {
		t.Errorf("%q gives %v", lines, reads)
	}
}

func TestStacksOutlastTheLimitOfTheirTable(t *testing.T) {
	var looks [][]sample.StackRead
	const perLook = 1000
	for look := range maxCalls/perLook + 5 {
		looks = append(looks, nil)
		for i := range perLook {
			looks[look] = append(looks[look], readAt(1, look*perLook+i))
		}
	}
	same := func(a, b sample.StackRead) bool { return slices.Equal(a.Stack.Frames, b.Stack.Frames) }
	if !slices.EqualFunc(readsIn(t, linesOf(t, looks...)...), slices.Concat(looks...), same) {
		t.Error("reads were lost or changed")
	}
}

func TestADamagedLineGivesNoWrongStack(t *testing.T) {
	lines := linesOf(t, []sample.StackRead{readAt(1, 41)}, []sample.StackRead{readAt(1, 47)}, []sample.StackRead{readAt(2, 47), readAt(3, 60)})
	lines[2] = "torn\n"
	if reads := readsIn(t, lines...); len(reads) != 2 || reads[1].PID != 3 || reads[1].Stack.Frames[0].Line != 60 {
		t.Errorf("got %v", reads)
	}
}

func TestStacksAreNotTrusted(t *testing.T) {
	reads := readsIn(t, linesOf(t, nil)[0], `{"t":5000,"functions":[{"id":1,"file":"\u001b[2J--hf_token=hunter2hunter2","name":"f"}],`+
		`"calls":[[2,0,1,7],[3,3,1,7],[4,0,9,7],[0,2,1,7],[]],"reads":[[1,2],[1,3],[1,4],[0,2],[1,2,6000],[]]}`+"\n")
	if len(reads) != 1 || strings.ContainsRune(reads[0].Stack.Frames[0].File, 0x1b) || strings.Contains(reads[0].Stack.Frames[0].File, "hunter2") {
		t.Errorf("got %v", reads)
	}
}

func TestOnlyShownProcessesKeepTheirStacks(t *testing.T) {
	s := sample.Sample{Stacks: []sample.StackRead{readAt(1, 41), readAt(2, 41), readAt(3, 41)}, UnreadStacks: []sample.UnreadStack{{PID: 2}}}
	for pid := 1; pid <= 2; pid++ {
		s.Processes = append(s.Processes, sample.Process{Program: &sample.Program{ProcessID: sample.ProcessID{PID: pid}, UID: pid}})
	}
	for name, got := range map[string]sample.Sample{
		"redacted": new(Redactor).Redact(s, func(p *sample.Program) bool { return p.UID == 1 }),
		"narrowed": Narrow(s, func(pid int) bool { return pid == 1 }),
	} {
		if !slices.Equal(got.Stacks, s.Stacks[:1]) || got.UnreadStacks != nil {
			t.Errorf("%s: %v, %v", name, got.Stacks, got.UnreadStacks)
		}
	}
}
