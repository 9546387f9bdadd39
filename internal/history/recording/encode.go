package recording

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Encoder writes Samples of any number of hosts as plain JSON lines.
type Encoder struct {
	out   *json.Encoder
	hosts map[string]*written
}

// written is what a reader knows of a host so far.
type written struct {
	host      sample.Host
	origin    sample.Origin
	gpus      []sample.GPU
	load      sample.Load
	rows      []numbers
	processes []sample.Process
	outputs   []sample.Output
	stacks    stackWriter

	cgroups, sharedMemory sample.Pools
}

// NewEncoder writes to w, once a line.
func NewEncoder(w io.Writer) *Encoder {
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	return &Encoder{out, map[string]*written{}}
}

// Encode writes a Sample, after a header if its host is new. It keeps the Sample's slices to compare the next with,
// so the caller must not reuse them.
func (e *Encoder) Encode(s sample.Sample) error {
	before := e.hosts[s.Host.Name]
	if before == nil || s.Err == "" && (before.host != s.Host || before.origin != s.Origin) {
		h := s.Host
		before = &written{host: h, origin: s.Origin, gpus: s.GPUs}
		e.hosts[h.Name] = before
		header := line{
			Version: formatVersion, Host: h.Name, BootID: h.BootID, Driver: h.Driver, CUDA: h.CUDA, CPUs: uint16(h.CPUs.Or(0)),
			InContainer: h.InContainer, HidesPIDs: h.HidesPIDs, OnWSL: h.OnWSL,
			ViewerUID: h.ViewerUID, Origin: string(s.Origin), GPUs: cardsOf(s.GPUs),
		}
		if err := e.out.Encode(header); err != nil {
			return err
		}
	}
	millis := s.Time.UnixMilli()
	l := line{Host: s.Host.Name, UnixMillis: &millis, Err: s.Err, SlowDriver: s.SlowDriver}
	if s.Err == "" {
		before.addGPUs(&l, s)
		before.addProcesses(&l, s)
		before.addOutputs(&l, s.Outputs)
		before.addPools(&l, s)
		before.stacks.add(&l, s)
	}
	return e.out.Encode(&l)
}

func (w *written) addGPUs(l *line, s sample.Sample) {
	if !slices.EqualFunc(s.GPUs, w.gpus, sameCard) {
		l.GPUs = cardsOf(s.GPUs)
		w.gpus = s.GPUs
	}
	if s.Load != w.load {
		w.load = s.Load
		l.Load = encodeLoad(&w.load)
	}
	rows := []numbers{}
	names := []string{}
	anyNamed := false
	for position, g := range s.GPUs {
		l.Figures = append(l.Figures, encodeFigures(&s.GPUs[position]))
		for _, r := range g.Rows {
			rows = append(rows, numbers{
				known(position), known(r.PID), known(r.Owner), known(int(r.Kinds)), r.Bytes, wide(r.SMPercent), wide(r.Instance), flag(r.Dead),
			})
			names = append(names, r.Name)
			anyNamed = anyNamed || r.Name != ""
		}
	}
	if anyNamed {
		l.RowNames = names
	}
	if anyNamed || !slices.EqualFunc(rows, w.rows, slices.Equal) {
		l.Rows = rows
		w.rows = rows
	}
}

// sameCard compares all that cardsOf takes.
func sameCard(a, b sample.GPU) bool {
	return a.Index == b.Index && a.UUID == b.UUID && a.Name == b.Name && a.BusID == b.BusID && a.TotalBytes == b.TotalBytes &&
		a.Err == b.Err && a.Denied == b.Denied && a.RowsUnavailable == b.RowsUnavailable &&
		a.PowerCapMilliW == b.PowerCapMilliW && a.UncorrectedECC == b.UncorrectedECC &&
		a.PCIe.MaxGeneration == b.PCIe.MaxGeneration && a.PCIe.MaxWidth == b.PCIe.MaxWidth && a.NVLinks.Count == b.NVLinks.Count &&
		slices.Equal(a.Xids, b.Xids) && slices.Equal(a.Instances, b.Instances)
}

func cardsOf(gpus []sample.GPU) []card {
	cards := make([]card, len(gpus))
	for i, g := range gpus {
		cards[i] = card{
			Index: g.Index, UUID: g.UUID, Name: g.Name, BusID: g.BusID, TotalBytes: g.TotalBytes.Pointer(), Err: g.Err, Xids: g.Xids,
			PowerCapMilliW: g.PowerCapMilliW.Pointer(), UncorrectedECC: g.UncorrectedECC.Pointer(), RowsUnavailable: g.RowsUnavailable,
			Denied: g.Denied, linkLimits: linkLimitsOf(&gpus[i]),
		}
		for _, in := range g.Instances {
			cards[i].Instances = append(cards[i].Instances, slice{
				in.ID, in.UUID, in.Name, in.TotalBytes.Pointer(), in.UsedBytes.Pointer(), in.FreeBytes.Pointer(),
			})
		}
	}
	return cards
}

func (w *written) addProcesses(l *line, s sample.Sample) {
	before := w.processes
	moved := len(s.Processes) != len(before)
	for _, p := range s.Processes {
		for len(before) > 0 && before[0].PID < p.PID {
			before = before[1:]
		}
		isNew := len(before) == 0 || before[0].Program != p.Program
		if isNew {
			l.Programs = append(l.Programs, program{
				p.PID, p.StartTicks, p.Started.UnixMilli(), p.Name, p.Args, p.Vars, string(p.VarsAccess),
				p.UID, p.User, p.Container, p.SlurmJob, p.OpensGPU, p.Defunct, p.Folder,
			})
		}
		moved = moved || isNew || before[0].Parent != p.Parent || before[0].Session != p.Session || before[0].Children != p.Children
		if isNew && p.CPULimit != (sample.CPULimit{}) || !isNew && before[0].CPULimit != p.CPULimit {
			l.addCPULimit(p)
		}
		var was sample.Usage
		if !isNew {
			was = before[0].Usage
		}
		if u := p.Usage; isNew || was != u {
			l.Usage = append(l.Usage, numbers{known(p.PID), opt.Of(u.CPUMillis), opt.Of(u.RSSBytes), u.IOBytes, flag(u.Suspended)})
		}
		if p.Usage.OwnBytes != was.OwnBytes { // apart, since it is seldom read
			l.PSS = append(l.PSS, numbers{known(p.PID), p.Usage.OwnBytes})
		}
	}
	w.processes = s.Processes
	if moved {
		l.Tree = make([]numbers, len(s.Processes))
		for i, p := range s.Processes {
			l.Tree[i] = numbers{known(p.PID), known(p.Parent), known(p.Session), wide(p.Children)}
		}
	}
	l.Blocked = s.Blocked
	for _, x := range s.Exits {
		ended, told := x.Status.Get()
		how := opt.If(status{uint8(ended.Signal), uint8(ended.Code)}, told)
		l.Exits = append(l.Exits, exit{x.PID, x.StartTicks, x.LogRead, x.Log, x.HostOOMKills, x.Stopped, how.Pointer()})
	}
}
