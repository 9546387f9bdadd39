package recording

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestOutputsComeBackWithoutTheirLines(t *testing.T) {
	printed := func(step int, loss float64) []sample.Output {
		return []sample.Output{{PIDs: []int{7}}, {PIDs: []int{8, 9}, Source: sample.FromFile, Path: "/runs/a.log", Progress: opt.Of(sample.Progress{
			Epoch: opt.Of(0), Step: opt.Of(step), Steps: opt.Of(60), StepsAreOfRun: true, SecondsPerStep: opt.Of(1 / 3.0), Loss: opt.Of(loss), At: start,
		})}}
	}
	story := [][]sample.Output{nil, printed(1, 0), printed(1, 0), printed(2, math.Inf(1)), printed(2, 1)[:1], nil}
	exits := []sample.Exit{{Status: opt.Of(sample.ExitStatus{})}, {Status: opt.Of(sample.ExitStatus{Signal: 9})}, {}}
	var text bytes.Buffer
	encoder := NewEncoder(&text)
	for _, outputs := range story {
		s := sample.Sample{Time: start, Outputs: append([]sample.Output{}, outputs...), Exits: exits}
		for i := range s.Outputs {
			s.Outputs[i].Tail = []string{"a line of the log"}
		}
		if err := encoder.Encode(s); err != nil {
			t.Fatal(err)
		}
	}
	if strings.Count(text.String(), "a.log") != 1 || strings.Count(text.String(), "counters") != 2 {
		t.Errorf("more than the changes is written:\n%s", &text)
	}
	decoder := NewDecoder(&text)
	for i, want := range story {
		got, err := decoder.Next()
		if err != nil || !reflect.DeepEqual(got.Outputs, want) || !reflect.DeepEqual(got.Exits, exits) {
			t.Errorf("sample %d has %+v and %+v (%v), want %+v", i, got.Outputs, got.Exits, err, want)
		}
	}
}

func TestOutputsAreNotTrusted(t *testing.T) {
	s, err := NewDecoder(strings.NewReader(`{"ddptop_recording":1,"host":"a"}
{"host":"a","t":5,"outputs":[{"pids":[1],"source":"file","path":"\u001b[2Ja"}],` +
		`"progress":[{"counters":[4]},{"counters":[0,null,9007199254740992,null,3],"seconds_per_step":-1,"loss":"x"}]}`)).Next()
	if err != nil {
		t.Fatal(err)
	}
	want := sample.Progress{Step: opt.Of(3), At: s.Time}
	if got := s.Outputs[0]; strings.Contains(got.Path, "\x1b") || got.Progress != opt.Of(want) {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyShownProcessesKeepTheirPaths(t *testing.T) {
	s := sample.Sample{Outputs: []sample.Output{{PIDs: []int{1}, Path: "mine"}, {PIDs: []int{2}, Path: "theirs"}}}
	for pid := 1; pid <= 2; pid++ {
		s.Processes = append(s.Processes, sample.Process{Program: &sample.Program{ProcessID: sample.ProcessID{PID: pid}, UID: pid}})
	}
	got := new(Redactor).Redact(s, func(p *sample.Program) bool { return p.UID == 1 }).Outputs
	if got[0].Path != "mine" || got[1].Path != "" || s.Outputs[1].Path != "theirs" {
		t.Errorf("redacted to %+v, from %+v", got, s.Outputs)
	}
	if got := Narrow(s, func(pid int) bool { return pid == 2 }).Outputs; !reflect.DeepEqual(got, s.Outputs[1:]) {
		t.Errorf("narrowed to %+v", got)
	}
}
