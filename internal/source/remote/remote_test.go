package remote

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestExpand(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hostfile")
	if err := os.WriteFile(file, []byte("# ours\r\nw1 slots=8\r\n\r\nw[2-3] # spare\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for list, want := range map[string]string{
		"a, me@b.example,a":   "a me@b.example",
		"n[08-10,3],x":        "n08 n09 n10 n3 x",
		"r[1-2]n[1-2]":        "r1n1 r1n2 r2n1 r2n2",
		"@" + file + ",w1,w4": "w1 w2 w3 w4",
		"n[1-99999999]":       "there are more than 4096 hosts",
		"n[1-":                `"n[1-" is no host name`,
		"me@-oX":              `"me@-oX" is no host name`,
	} {
		names, err := Expand(list)
		got := strings.Join(names, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("Expand(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestTheRemoteEndIsFoundInOrder(t *testing.T) {
	home := filepath.Join(t.TempDir(), "it's $home")
	own := filepath.Join(home, "own")
	run := func(command string) string {
		args := SSH(t.Context(), "host", remoteProgram(own, command, time.Second)).Args
		shell := exec.Command("sh", "-c", args[len(args)-1])
		shell.Env = []string{"HOME=" + home, "PATH=" + filepath.Join(home, "bin") + ":" + filepath.Dir(shell.Path)}
		said, _ := shell.Output()
		return strings.TrimSpace(string(said))
	}
	for _, place := range []string{"go/bin/ddptop", ".local/bin/ddptop", "bin/ddptop", "own"} {
		path := filepath.Join(home, place)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho "+place+" $1"), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := run(""); got != place+" record" {
			t.Errorf("with %s there, it ran %q", place, got)
		}
	}
	if got := run("cd && ./go/bin/ddptop"); got != "go/bin/ddptop record" {
		t.Errorf("the user's command ran %q", got)
	}
}

func TestStartTimesMoveToOurClock(t *testing.T) {
	now := time.Unix(1_772_488_800, 0)
	program := &sample.Program{Started: now.Add(50 * time.Minute)}
	theirs := sample.Sample{Time: now.Add(time.Hour), Processes: []sample.Process{{Program: program}}}
	var clock clockShift
	first, second := clock.apply(theirs, now).Processes[0], clock.apply(theirs, now.Add(time.Second)).Processes[0]
	if now.Sub(first.Started) != 10*time.Minute || first.Program != second.Program {
		t.Errorf("it started at %v, and is the same program next time: %v", first.Started, first.Program == second.Program)
	}
}

func TestProgressMovesToOurClock(t *testing.T) {
	now := time.Unix(1_772_488_800, 0)
	printed := sample.Output{Progress: opt.Of(sample.Progress{At: now.Add(-time.Hour - time.Minute)})}
	theirs := sample.Sample{Time: now.Add(-time.Hour), Outputs: []sample.Output{printed, {}}}
	var clock clockShift
	for second := range time.Duration(2) {
		outputs := clock.apply(theirs, now.Add(second*time.Second)).Outputs
		progress, _ := outputs[0].Progress.Get()
		if now.Sub(progress.At) != time.Minute || outputs[1].Progress.Known() {
			t.Errorf("after %d s: %+v", second, outputs)
		}
	}
}

func TestALinkKeepsTheExitsOfSamplesThatItDrops(t *testing.T) {
	l := &link{name: "given"}
	l.deliver(sample.Sample{Host: sample.Host{Name: "its own"}, Exits: []sample.Exit{{}}})
	l.deliver(sample.Sample{})
	if s, due := l.take(time.Minute); !due || len(s.Exits) != 1 || s.Host.Name != "given" {
		t.Errorf("got %+v", s)
	}
	if _, due := l.take(time.Minute); due {
		t.Error("the same Sample came twice")
	}
	if s, _ := l.take(-1); s.Err == "" {
		t.Error("a late host has no error")
	}
}

func TestReadsKeepTheirPlaceBetweenSamples(t *testing.T) {
	theirs, ours := time.Unix(5000, 0), time.Unix(9000, 0)
	l := &link{}
	deliver := func(second time.Duration) {
		at := theirs.Add(second * time.Second)
		l.deliver(sample.Sample{Time: at, Stacks: []sample.StackRead{{At: at.Add(-500 * time.Millisecond)}}})
	}
	var got []time.Duration
	take := func(second time.Duration) {
		s, _ := l.take(time.Minute)
		for _, read := range l.restamper.apply(s, ours.Add(second*time.Second)).Stacks {
			got = append(got, read.At.Sub(ours)/time.Millisecond)
		}
	}
	deliver(0)
	take(0)
	deliver(1)
	deliver(2)
	take(1)
	if want := []time.Duration{-500, 250, 750}; !slices.Equal(got, want) {
		t.Errorf("the reads are at %d ms, not %d", got, want)
	}
}
