package recording

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/source/demo"
	"github.com/ddptop/ddptop/internal/source/sim"
)

var start = time.UnixMilli(1_772_488_800_000)

// everyFact is a short story that uses each field of a Sample.
func everyFact() []sample.Sample {
	n := sim.NewNode("node7", start, 3, sim.H100())
	n.Host.InContainer, n.Host.HidesPIDs, n.Host.ViewerUID = true, true, 1000
	n.Load = sample.Load{CPUPercent: opt.Of(41), RAMUsedBytes: opt.Of(sample.GiB), RAMTotalBytes: opt.Of(8 * sample.GiB)}
	job := n.Torchrun(sim.Launch{Ranks: 2, Agent: sim.Process{Container: "4f2a9c01d7be"}})
	hidden := n.Start(1, sim.Process{Command: "ray::IDLE", VarsAccess: sample.VarsWiped, OpensGPU: true})
	n.Process(hidden).SlurmJob = "812"
	n.Process(hidden).Usage = sample.Usage{CPUMillis: 70, RSSBytes: 4096, IOBytes: opt.Of[int64](9), Suspended: true}
	n.Process(hidden).Usage.OwnBytes = opt.Of[int64](2048)
	n.Process(job.Ranks[0]).Folder = "/home/demo/gpt"
	n.Hold(job.Ranks[0], 0, 21000).SMPercent = opt.Of(97)
	n.Hold(job.Ranks[1], 1, 21000)
	n.Hold(job.Ranks[1], 0, 520)
	*n.Hold(99, 2, 0) = sample.Row{PID: 99, Dead: true, Kinds: sample.Compute | sample.Graphics, Instance: opt.Of(3)}
	g := &n.GPUs[2]
	g.Instances = []sample.Instance{{ID: 3, UUID: "MIG-1", Name: "1g.10gb", Memory: sample.Memory{TotalBytes: opt.Of(10 * sample.GiB)}}}
	g.Denied = true
	g.MeanUtilPercent = opt.Of(12)
	g.MeanSMClockMHz = opt.Of(1410)
	g.FanPercent, g.UncorrectedECC, g.ClockReasons, g.Xids, g.RowsUnavailable = opt.Of(30), opt.Of(0), 0x4, []int{13}, true
	var samples []sample.Sample
	for second := range 70 {
		n.Now = start.Add(time.Duration(second) * time.Second)
		switch second {
		case 2:
			n.Cgroups = sample.Pools{{Quota: sample.Quota{UsedBytes: sample.GiB, LimitBytes: 4 * sample.GiB}, PIDs: job.Ranks}}
			n.SharedMemory = sample.Pools{{Quota: sample.Quota{LimitBytes: 64 * sample.MiB}, PIDs: job.Ranks[:1]}}
		case 4:
			n.Cgroups = nil
		case 3:
			n.Hold(job.Ranks[1], 1, 80000)
		case 5:
			samples = append(samples, sample.Sample{Time: n.Now, Host: sample.Host{Name: "node7"}, Err: "no answer"})
			continue
		case 65:
			log := []string{"[rank1]: torch.OutOfMemoryError: CUDA out of memory.", ""}
			n.Crash(sample.Exit{LogRead: true, Log: log, HostOOMKills: 1}, job.All()...)
		case 68:
			n.Crash(sample.Exit{Stopped: true}, hidden)
			n.GPUs[2].Err = "GPU is lost"
		}
		samples = append(samples, n.Sample())
	}
	return samples
}

// addLaterFacts adds what the first release did not record.
func addLaterFacts(samples []sample.Sample) {
	for i := range samples {
		samples[i].Host.OnWSL = samples[i].Err == "" // a failed look knows only the host's name
	}
	samples[0].Processes[0].Defunct = true // later Samples share the Program
	for i := range samples {
		samples[i].Host.CPUs = opt.If(64, samples[i].Err == "")
	}
	samples[0].Processes[1].CPULimit.Affinity = sample.ParseCPUSet("0-3,8")
	samples[1].Processes[1].CPULimit = sample.CPULimit{Affinity: sample.ParseCPUSet("2"), QuotaPercent: opt.Of(150), QuotaID: 7}
	// A PSS comes, changes with nothing else, is lost and comes back.
	for i, bytes := range []opt.Value[int64]{opt.Of[int64](700), opt.Of[int64](900), {}, opt.Of[int64](900)} {
		samples[i+1].Processes[1].Usage.OwnBytes = bytes
	}
	samples[1].Blocked = []int{99, 4242}
	outer := sample.Frame{File: "train.py", Line: 200, Function: "<module>"}
	inner := sample.Frame{File: "/data/tokenizer.py", Line: 41, Function: "get_token"}
	samples[0].Stacks = []sample.StackRead{
		{PID: 7, At: samples[0].Time.Add(-300 * time.Millisecond), Stack: &sample.Stack{Frames: []sample.Frame{inner, outer}}},
		{PID: 8, At: samples[0].Time, Stack: &sample.Stack{}},
		{PID: 7, At: samples[0].Time.Add(5 * time.Millisecond), Stack: &sample.Stack{Frames: []sample.Frame{outer}}},
	}
	samples[0].UnreadStacks = []sample.UnreadStack{{PID: 9, Refused: true}, {PID: 10, Reason: "Python 3.99 is not known"}}
}

func pack(t testing.TB, samples []sample.Sample) []byte {
	t.Helper()
	var file bytes.Buffer
	w := NewWriter(&file)
	for _, s := range samples {
		if err := w.Write(s); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readAll(file []byte) (samples []sample.Sample, skipped int, err error) {
	content, _, err := Unpack(bytes.NewReader(file))
	if err != nil {
		return nil, 0, err
	}
	for d := NewDecoder(content); ; {
		s, err := d.Next()
		if errors.Is(err, io.EOF) {
			return samples, d.Skipped, nil
		} else if err != nil {
			return samples, d.Skipped, err
		}
		samples = append(samples, s)
	}
}

func track(samples []sample.Sample) *state.State {
	tracker := ddp.NewHistoryTracker()
	for _, s := range samples {
		tracker.Observe(s)
	}
	return tracker.State()
}

func TestEveryFactSurvives(t *testing.T) {
	want := everyFact()
	addLaterFacts(want)
	got, _, err := readAll(pack(t, want))
	if err != nil || len(got) != len(want) {
		t.Fatalf("%d of %d samples, %v", len(got), len(want), err)
	}
	for i := range want {
		for g := range want[i].GPUs {
			if len(want[i].GPUs[g].Rows) == 0 {
				want[i].GPUs[g].Rows = nil
			}
		}
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("sample %d:\n got %+v\nwant %+v", i, got[i], want[i])
		}
	}
}

func TestEachChangeToACardIsWritten(t *testing.T) {
	changes := []func(*sample.GPU){
		func(g *sample.GPU) { g.Index = 1 },
		func(g *sample.GPU) { g.UUID = "GPU-1" },
		func(g *sample.GPU) { g.Name = "A100" },
		func(g *sample.GPU) { g.BusID = "0:1" },
		func(g *sample.GPU) { g.TotalBytes = opt.Of(sample.GiB) },
		func(g *sample.GPU) { g.PowerCapMilliW = opt.Of(1) },
		func(g *sample.GPU) { g.UncorrectedECC = opt.Of(0) },
		func(g *sample.GPU) { g.Err = "lost" },
		func(g *sample.GPU) { g.Denied = true },
		func(g *sample.GPU) { g.Xids = []int{79} },
		func(g *sample.GPU) { g.RowsUnavailable = true },
		func(g *sample.GPU) { g.Instances = []sample.Instance{{ID: 1}} },
		func(g *sample.GPU) { g.PCIe.MaxGeneration = opt.Of(5) },
		func(g *sample.GPU) { g.PCIe.MaxWidth = opt.Of(16) },
		func(g *sample.GPU) { g.NVLinks.Count = opt.Of(18) },
	}
	keys := reflect.TypeFor[card]().NumField() - 1 + reflect.TypeFor[linkLimits]().NumField()
	if len(changes) != keys {
		t.Fatalf("a card has %d keys, and %d are tested", keys, len(changes))
	}
	for i, change := range changes {
		var changed sample.GPU
		change(&changed)
		if sameCard(changed, sample.GPU{}) {
			t.Errorf("change %d is missed", i)
		}
	}
}

// The file was written by the first release, from everyFact. It must never be regenerated.
func TestVersion1StillOpens(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.jsonl.zst")
	if err != nil {
		t.Fatal(err)
	}
	samples, skipped, err := readAll(file)
	if err != nil || skipped != 0 || len(samples) != 70 {
		t.Fatalf("%d samples, %d skipped, %v", len(samples), skipped, err)
	}
	s := track(samples)
	j := s.Jobs[0]
	if j.Launcher != "torchrun" || j.Container != "4f2a9c01d7be" || j.End == nil || j.End.Cause != state.CUDAOOM || j.End.Rank != opt.Of(1) {
		t.Errorf("the job is %+v, its end %+v", j, j.End)
	}
	if j.Ranks[1].PeakBytes != opt.Of(80000*sample.MiB) || s.Hosts[0].GPUs[2].Err != "GPU is lost" || s.Hosts[0].GPUs[2].Instances[0].ID != 3 {
		t.Errorf("rank 1 is %+v, GPU 2 %+v", j.Ranks[1], s.Hosts[0].GPUs[2])
	}
}

func TestAReplayFindsWhatTheLiveRunFound(t *testing.T) {
	for _, name := range []string{"overview", "strays", "two-gpus", "orphans"} {
		scene, _ := demo.Find(name)
		var live []sample.Sample
		scene.Open(start).History(func(look ...sample.Sample) { live = append(live, look...) })
		replayed, _, err := readAll(pack(t, live))
		if err != nil || !reflect.DeepEqual(jsondoc.Report(track(replayed), nil), jsondoc.Report(track(live), nil)) {
			t.Errorf("%s differs (%v)", name, err)
		}
	}
}

func TestAFileCutAnywhereKeepsEveryWholeLook(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file)
	var ends []int
	for _, s := range everyFact() {
		if err := w.Write(s); err != nil {
			t.Fatal(err)
		}
		ends = append(ends, file.Len())
	}
	for looks, end := range ends {
		for _, cut := range []int{end, min(end+7, file.Len())} {
			if got, skipped, err := readAll(file.Bytes()[:cut]); err != nil || skipped != 0 || len(got) <= looks {
				t.Fatalf("cut at %d: %d of %d looks, %d skipped, %v", cut, len(got), looks+1, skipped, err)
			}
		}
	}
}

const header = Marker + `1,"host":"h","gpus":[{"index":0}]}` + "\n"

func TestBadInput(t *testing.T) {
	var bomb bytes.Buffer
	z := gzip.NewWriter(&bomb)
	_, _ = z.Write([]byte(header))
	for range 200 {
		_, _ = z.Write([]byte(`{"host":"h","t":1` + strings.Repeat(" ", 1<<20) + "}\n"))
	}
	_ = z.Close()
	for want, input := range map[string]string{
		"newer ddptop":       Marker + `2,"host":{"changed":true}}`,
		"line 2 is longer":   header + strings.Repeat("x", maxLineBytes+1),
		"too many GPUs":      Marker + `1,"host":"h","gpus":[` + strings.Repeat("{},", maxGPUs) + "{}]}",
		"too many processes": header + `{"host":"h","t":1,"tree":[` + strings.Repeat("[],", maxProcesses) + "[]]}",
		"line 1002":          header + strings.Repeat("junk\n", 2000),
		"expands":            bomb.String(),
	} {
		if _, _, err := readAll([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestDamagedLinesAreCountedAndTextStaysText(t *testing.T) {
	got, skipped, err := readAll([]byte(header + "{\"host\":\"h\",\"t\":1,\"figures\":[[-1]]}\n" +
		`{"host":"h","t":2,"tree":[[5,1]],"programs":[{"pid":5,"name":"\u001b[2J","args":["--token","abc"]}]}` + "\n{\"host\":"))
	if err != nil || skipped != 1 || len(got) != 1 {
		t.Fatalf("%d samples, %d skipped, %v", len(got), skipped, err)
	}
	if p := got[0].Processes[0]; p.Name != `\x1b[2J` || p.Args[1] != "***" {
		t.Errorf("got %+v", p.Program)
	}
}

func TestRedactedJobsKeepTheirRanksButNotTheirCommands(t *testing.T) {
	n := sim.NewNode("node7", start, 4, sim.H100())
	jobs := []sim.Job{
		n.Torchrun(sim.Launch{Script: "private.py --data /private", Ranks: 2, Agent: sim.Process{VarsAccess: sample.VarsDenied}}),
		n.Spawn(sim.Process{Command: "python3 private.py"}, 2),
	}
	for i, job := range jobs {
		n.Hold(job.Ranks[0], 2*i, 9000)
		n.Hold(job.Ranks[1], 2*i+1, 9000)
	}
	redacted := new(Redactor).Redact(n.Sample(), func(*sample.Program) bool { return false })
	var text bytes.Buffer
	if err := NewEncoder(&text).Encode(redacted); err != nil || strings.Contains(text.String(), "private") {
		t.Errorf("%v: %s", err, text.String())
	}
	s := track([]sample.Sample{redacted})
	if len(s.Jobs) != 2 || s.Jobs[0].Launcher != "torchrun" || s.Jobs[0].WorldSize != opt.Of(2) || len(s.Jobs[1].Ranks) != 2 {
		t.Errorf("got %+v", s.Jobs)
	}
}

func FuzzRecording(f *testing.F) {
	var plain bytes.Buffer
	e := NewEncoder(&plain)
	for _, s := range everyFact()[63:] {
		if err := e.Encode(s); err != nil {
			f.Fatal(err)
		}
	}
	f.Add(plain.Bytes())
	f.Add(pack(f, everyFact()[:3]))
	f.Add([]byte(header + `{"host":"h","t":1,"rows":[[0,5,5,1,99999999999],[0,6,7,1]],"tree":[[5,5]],"programs":[{"pid":5}]}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		samples, _, _ := readAll(input)
		var out bytes.Buffer
		if err := jsondoc.Write(&out, jsondoc.Report(track(samples), nil), false); err != nil || bytes.Contains(out.Bytes(), []byte(`\u001b`)) {
			t.Errorf("%v: %s", err, out.Bytes())
		}
	})
}
