package recording

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// maxBadLines in a row means that this is no recording any more.
const maxBadLines = 1000

// ErrNewerFormat says that a later release wrote the recording.
var ErrNewerFormat = errors.New("it was written by a newer ddptop")

// Decoder reads plain JSON lines. It trusts none of their text, since they may come from a colleague or a host.
type Decoder struct {
	lines     *bufio.Scanner
	parser    lineParser
	number    int
	lineLimit int
	hosts     map[string]*sample.Sample // the latest of each
	stacks    map[string]*stackReader
	// Skipped counts the lines that made no sense. A torn last line, as kill -9 leaves, is not among them.
	Skipped int
	// Restarted is true if the latest Sample came after a second header of its host, as in files joined by cat.
	Restarted bool
}

// NewDecoder reads from r, whose first line must be a header.
func NewDecoder(r io.Reader) *Decoder {
	d := &Decoder{lines: bufio.NewScanner(r), hosts: map[string]*sample.Sample{}, stacks: map[string]*stackReader{}}
	d.LimitLines(maxLineBytes)
	return d
}

// LimitLines lowers the length of the longest line, before the first is read.
func (d *Decoder) LimitLines(bytes int) {
	d.lines.Buffer(nil, bytes)
	d.lineLimit = bytes
}

type tooMany string

func (what tooMany) Error() string { return "too many " + string(what) }

// Next returns the next Sample, or io.EOF.
func (d *Decoder) Next() (sample.Sample, error) {
	bad := 0
	d.Restarted = false
	for d.lines.Scan() {
		d.number++
		s, isSample, err := d.take(bytes.TrimPrefix(d.lines.Bytes(), []byte("\ufeff")))
		var limit tooMany
		pastLimit := errors.As(err, &limit)
		noRecording := err != nil && (d.number == 1 || bad == maxBadLines)
		switch {
		case err == nil && isSample:
			d.Skipped += bad
			return s, nil
		case errors.Is(err, ErrNewerFormat) || pastLimit || noRecording:
			return s, fmt.Errorf("line %d: %w", d.number, err)
		case err != nil:
			bad++
		}
	}
	d.Skipped += max(bad-1, 0)
	err := d.lines.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return sample.Sample{}, fmt.Errorf("line %d is longer than %d MiB", d.number+1, d.lineLimit>>20)
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF): // a frame that is still open
		return sample.Sample{}, fmt.Errorf("after line %d: %w", d.number, err)
	}
	return sample.Sample{}, io.EOF
}

func (d *Decoder) take(text []byte) (s sample.Sample, isSample bool, err error) {
	var l line
	err = d.parser.parse(text, &l)
	if l.Version > formatVersion { // whatever else in the line makes no sense to this release
		return s, false, fmt.Errorf("format version %d: %w", l.Version, ErrNewerFormat)
	}
	if err != nil {
		return s, false, err
	}
	latest := d.hosts[l.Host]
	switch {
	case len(l.GPUs) > maxGPUs:
		return s, false, tooMany(fmt.Sprintf("GPUs: the limit is %d", maxGPUs))
	case len(l.Rows) > maxRows || max(len(l.Tree), len(l.Programs), len(l.CPULimits), countPIDs(l.Cgroups), countPIDs(l.SharedMemory)) > maxProcesses:
		return s, false, tooMany(fmt.Sprintf("processes: the limit is %d", maxProcesses))
	case len(l.Outputs) > maxOutputs:
		return s, false, tooMany(fmt.Sprintf("outputs: the limit is %d", maxOutputs))
	case len(l.Functions) > maxFunctions || len(l.Calls) > maxCalls:
		return s, false, tooMany(fmt.Sprintf("frames of stacks: the limit is %d, in %d functions", maxCalls, maxFunctions))
	case max(len(l.Reads), len(l.UnreadStacks)) > maxReads:
		return s, false, tooMany(fmt.Sprintf("stacks: the limit is %d", maxReads))
	case latest == nil && len(d.hosts) == maxHosts:
		return s, false, tooMany(fmt.Sprintf("hosts: the limit is %d", maxHosts))
	case l.Version > 0:
		d.Restarted = latest != nil
		d.stacks[l.Host] = &stackReader{}
		d.hosts[l.Host] = &sample.Sample{Origin: sample.Origin(clean(l.Origin)), GPUs: gpusOf(l.GPUs), Host: sample.Host{
			Name: clean(l.Host), BootID: clean(l.BootID), Driver: clean(l.Driver), CUDA: clean(l.CUDA),
			InContainer: l.InContainer, HidesPIDs: l.HidesPIDs, OnWSL: l.OnWSL, ViewerUID: l.ViewerUID, CPUs: opt.If(int(l.CPUs), l.CPUs > 0),
		}}
		return s, false, nil
	case latest == nil || l.UnixMillis == nil || *l.UnixMillis < 0 || *l.UnixMillis > latestMillis:
		return s, false, errors.New("it is neither a header nor a sample")
	case l.Err != "":
		return sample.Sample{Time: time.UnixMilli(*l.UnixMillis), Host: sample.Host{Name: latest.Host.Name}, Err: maskAndClean(l.Err)}, true, nil
	}
	latest.Time = time.UnixMilli(*l.UnixMillis)
	if l.Load != nil {
		decodeLoad(l.Load, &latest.Load)
	}
	latest.GPUs = l.nextGPUs(latest.GPUs)
	latest.Processes = l.withCPULimits(l.nextProcesses(latest.Processes))
	latest.Outputs = l.nextOutputs(latest.Outputs)
	latest.Cgroups = nextPools(latest.Cgroups, l.Cgroups)
	latest.SharedMemory = nextPools(latest.SharedMemory, l.SharedMemory)
	latest.Exits = l.exits()
	latest.Stacks = d.stacks[l.Host].reads(&l)
	latest.UnreadStacks = l.nextUnreadStacks(latest.UnreadStacks)
	latest.Blocked = l.Blocked
	latest.SlowDriver = l.SlowDriver
	return *latest, true, nil
}

// latestMillis is in the year 2106, where history's seconds run out.
const latestMillis = 1 << 32 * 1000

func clean(text string) string {
	const maxBytes = 4096
	return sanitize.Clip(sanitize.Clean(text), maxBytes)
}

// maskAndClean masks again, since the release that wrote the text may have known fewer secrets.
func maskAndClean(text string) string { return clean(sanitize.Line(text)) }

func size(bytes *int64) opt.Value[int64] {
	value, known := opt.FromPointer(bytes).Get()
	return opt.If(value, known && value >= 0 && value < 1<<53)
}

func gpusOf(cards []card) []sample.GPU {
	gpus := make([]sample.GPU, len(cards))
	for i, c := range cards {
		gpus[i] = sample.GPU{
			Index: c.Index, UUID: clean(c.UUID), Name: clean(c.Name), BusID: clean(c.BusID), Err: clean(c.Err), Xids: c.Xids,
			Memory: sample.Memory{TotalBytes: size(c.TotalBytes)}, RowsUnavailable: c.RowsUnavailable, Denied: c.Denied,
			PowerCapMilliW: opt.FromPointer(c.PowerCapMilliW), UncorrectedECC: opt.FromPointer(c.UncorrectedECC),
		}
		c.fillIn(&gpus[i])
		for _, in := range c.Instances {
			gpus[i].Instances = append(gpus[i].Instances, sample.Instance{
				ID: in.ID, UUID: clean(in.UUID), Name: clean(in.Name),
				Memory: sample.Memory{TotalBytes: size(in.TotalBytes), UsedBytes: size(in.UsedBytes), FreeBytes: size(in.FreeBytes)},
			})
		}
	}
	return gpus
}

func (l *line) nextGPUs(before []sample.GPU) []sample.GPU {
	gpus := slices.Clone(before)
	if l.GPUs != nil {
		gpus = gpusOf(l.GPUs)
	}
	for i := range gpus {
		var f numbers
		if i < len(l.Figures) {
			f = l.Figures[i]
		}
		g := &gpus[i]
		decodeFigures(f, g)
		g.Rows = nil
		if l.Rows == nil && i < len(before) {
			g.Rows = before[i].Rows
		}
	}
	for i, r := range l.Rows {
		row := sample.Row{
			PID: r.intAt(rowPID).Or(0), Owner: r.intAt(rowOwner).Or(0), Kinds: sample.Kinds(r.at(rowKinds).Or(0)), Dead: r.at(rowDead).Known(),
			Bytes: r.at(rowBytes), SMPercent: r.intAt(rowSM), Instance: r.intAt(rowInstance),
		}
		if i < len(l.RowNames) {
			row.Name = maskAndClean(l.RowNames[i])
		}
		if position := r.intAt(rowGPU).Or(len(gpus)); position < len(gpus) {
			gpus[position].Rows = append(gpus[position].Rows, row)
		}
	}
	return gpus
}

func (l *line) nextProcesses(before []sample.Process) []sample.Process {
	processes := before
	if l.Tree != nil {
		fresh := map[int]*sample.Program{}
		for _, p := range l.Programs {
			fresh[p.PID] = p.decoded()
		}
		processes = make([]sample.Process, 0, len(l.Tree))
		for _, t := range l.Tree {
			pid := t.intAt(treePID).Or(0)
			p := sample.Process{Program: fresh[pid]}
			if at, found := sample.FindProcess(before, pid); found && p.Program == nil {
				p = before[at]
			}
			p.Parent = t.intAt(treeParent).Or(0)
			p.Session = t.intAt(treeSession).Or(0)
			p.Children = t.intAt(treeChildren)
			inOrder := len(processes) == 0 || processes[len(processes)-1].PID < pid
			if p.Program != nil && pid > 0 && inOrder {
				processes = append(processes, p)
			}
		}
	} else if l.Usage != nil || l.PSS != nil {
		processes = slices.Clone(before)
	}
	for _, u := range l.Usage {
		if at, found := sample.FindProcess(processes, u.intAt(usagePID).Or(0)); found {
			processes[at].Usage = sample.Usage{
				CPUMillis: u.at(usageCPU).Or(0), RSSBytes: u.at(usageRSS).Or(0), IOBytes: u.at(usageIO), Suspended: u.at(usageSuspended).Known(),
				OwnBytes: processes[at].Usage.OwnBytes,
			}
		}
	}
	for _, row := range l.PSS {
		if at, found := sample.FindProcess(processes, row.intAt(pssPID).Or(0)); found {
			processes[at].Usage.OwnBytes = row.at(pssBytes)
		}
	}
	return processes
}

func (p program) decoded() *sample.Program {
	out := &sample.Program{
		ProcessID: sample.ProcessID{PID: p.PID, StartTicks: p.StartTicks}, Started: time.UnixMilli(min(max(p.StartedMillis, 0), latestMillis)),
		Name: clean(p.Name), VarsAccess: sample.VarsAccess(clean(p.VarsAccess)),
		UID: p.UID, User: clean(p.User), Container: clean(p.Container), SlurmJob: clean(p.SlurmJob), OpensGPU: p.OpensGPU,
		Defunct: p.Defunct, Folder: maskAndClean(p.Folder),
	}
	if p.Args != nil {
		out.Args = sanitize.Args(p.Args)
	}
	if p.Vars != nil {
		out.Vars = sample.Vars{}
	}
	for name, value := range p.Vars {
		out.Vars[clean(name)] = sanitize.Variable(name, value)
	}
	return out
}

func (l *line) exits() []sample.Exit {
	var exits []sample.Exit
	for _, x := range l.Exits {
		for i, text := range x.Log {
			x.Log[i] = maskAndClean(text)
		}
		how, told := opt.FromPointer(x.Status).Get()
		exits = append(exits, sample.Exit{
			ProcessID: sample.ProcessID{PID: x.PID, StartTicks: x.StartTicks},
			LogRead:   x.LogRead, Log: x.Log, HostOOMKills: x.HostOOMKills, Stopped: x.Stopped,
			Status: opt.If(sample.ExitStatus{Signal: int(how.Signal), Code: int(how.Code)}, told),
		})
	}
	return exits
}
