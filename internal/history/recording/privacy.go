package recording

import (
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// Redactor keeps other people's command lines out of a recording.
type Redactor struct {
	hosts map[string]map[*sample.Program]*sample.Program
}

// Redact returns s with the command line of each process that is not shown reduced to what grouping needs.
func (r *Redactor) Redact(s sample.Sample, shown func(*sample.Program) bool) sample.Sample {
	if !slices.ContainsFunc(s.Processes, func(p sample.Process) bool { return !shown(p.Program) }) {
		return s
	}
	if r.hosts == nil {
		r.hosts = map[string]map[*sample.Program]*sample.Program{}
	}
	before := r.hosts[s.Host.Name]
	now := map[*sample.Program]*sample.Program{}
	s.Processes = slices.Clone(s.Processes)
	for i, p := range s.Processes {
		if shown(p.Program) {
			continue
		}
		// The same pointer each time, or it would be written out each time.
		now[p.Program] = before[p.Program]
		if now[p.Program] == nil {
			now[p.Program] = redacted(p.Program)
		}
		s.Processes[i].Program = now[p.Program]
	}
	r.hosts[s.Host.Name] = now
	return s
}

var layoutFlag = regexp.MustCompile(`^--((local.|node.|global.)?rank|world.size|n.gpus|num.gpus|nproc.per.node|nnodes)(=\d+)?$`)

func redacted(p *sample.Program) *sample.Program {
	out := *p
	if len(p.Args) == 0 {
		return &out
	}
	program, rest := launcher.Invocation(p.Args)
	out.Args = []string{p.Name}
	switch {
	case launcher.IsRetitled(p):
		out.Args = []string{program}
	case launcher.Starter(p) != nil || launcher.IdlesByDesign(p):
		out.Args = []string{program}
		if strings.Contains(program, "accelerate") {
			out.Args = append(out.Args, "launch")
		}
		if launcher.IsPython(p) {
			out.Args = slices.Insert(out.Args, 0, "python", "-m")
		}
	case launcher.IsPython(p):
		out.Args = []string{path.Base(p.Args[0])}
	}
	// The checksum keeps equal command lines equal and others apart, which is how forked ranks are known.
	out.Args = append(out.Args, fmt.Sprintf("(hidden-%04x)", crc32.ChecksumIEEE([]byte(strings.Join(p.Args, " ")))&0xffff))
	for i, arg := range rest {
		isValue := i > 0 && layoutFlag.MatchString(rest[i-1]) && strings.Trim(arg, "0123456789") == ""
		if isValue || layoutFlag.MatchString(arg) || arg == "--multiprocessing-fork" {
			out.Args = append(out.Args, arg)
		}
	}
	return &out
}

// Narrow returns the part of s that concerns some processes: those, their rows and their exits, and their
// ancestors. Each card keeps its totals.
func Narrow(s sample.Sample, concerns func(pid int) bool) sample.Sample {
	kept := map[int]bool{}
	for _, p := range s.Processes {
		if !concerns(p.PID) {
			continue
		}
		pid := p.PID
		for !kept[pid] {
			kept[pid] = true
			if at, found := slices.BinarySearchFunc(s.Processes, pid, byPID); found {
				pid = s.Processes[at].Parent
			}
		}
	}
	s.Processes = slices.DeleteFunc(slices.Clone(s.Processes), func(p sample.Process) bool { return !kept[p.PID] })
	s.Exits = slices.DeleteFunc(slices.Clone(s.Exits), func(x sample.Exit) bool { return !concerns(x.PID) })
	s.GPUs = slices.Clone(s.GPUs)
	for i := range s.GPUs {
		g := &s.GPUs[i]
		g.Rows = slices.DeleteFunc(slices.Clone(g.Rows), func(r sample.Row) bool { return !concerns(r.Owner) && !concerns(r.PID) })
	}
	return s
}
