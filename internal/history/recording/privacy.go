package recording

import (
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/lazy"
)

// Redactor keeps command lines, folders, logs' paths and stacks out of a recording: other people's, and those of a job's ancestors.
type Redactor struct {
	// hosts has, for each Program of a host's latest Sample, the one that was stored.
	hosts map[string]map[*sample.Program]*sample.Program
}

// Redact returns s with the command line of each process that is not shown reduced to what grouping needs.
// A process that was shown once stays so, since its command line is in the recording already.
func (r *Redactor) Redact(s sample.Sample, shown func(*sample.Program) bool) sample.Sample {
	if s.Err != "" {
		return s
	}
	if r.hosts == nil {
		r.hosts = map[string]map[*sample.Program]*sample.Program{}
	}
	before := r.hosts[s.Host.Name]
	now := make(map[*sample.Program]*sample.Program, len(s.Processes))
	var whole []*sample.Program
	for _, p := range s.Processes {
		if before[p.Program] == p.Program || shown(p.Program) {
			now[p.Program] = p.Program
			whole = append(whole, p.Program)
		}
	}
	given := s.Processes
	s.Processes = slices.Clone(given)
	for i, p := range s.Processes {
		// Forks are known by their equal command lines, and a copy of a shown one tells nothing more.
		isCopy := func(other *sample.Program) bool { return other.UID == p.UID && slices.Equal(other.Args, p.Args) }
		switch {
		case now[p.Program] != nil:
		case slices.ContainsFunc(whole, isCopy):
			now[p.Program] = p.Program
		case before[p.Program] != nil: // the same pointer each time, or it would be written out each time
			now[p.Program] = before[p.Program]
		default:
			now[p.Program] = redacted(p.Program)
		}
		s.Processes[i].Program = now[p.Program]
	}
	s.Outputs = redactOutputs(s.Outputs, whole)
	r.hosts[s.Host.Name] = now
	return withStacksOf(s, func(pid int) bool {
		at, found := sample.FindProcess(given, pid)
		return found && now[given[at].Program] == given[at].Program
	})
}

const hiddenMark = "(hidden-"

// checksum keeps equal texts equal and others apart, and is too short to give any of them back.
func checksum(texts ...string) string {
	return fmt.Sprintf("%04x", crc32.ChecksumIEEE([]byte(strings.Join(texts, " ")))&0xffff)
}

func hidden(texts ...string) string { return hiddenMark + checksum(texts...) + ")" }

func redacted(p *sample.Program) *sample.Program {
	out := *p
	out.Folder = ""
	isRedacted := slices.ContainsFunc(p.Args, func(arg string) bool { return strings.HasPrefix(arg, hiddenMark) })
	if len(p.Args) > 0 && !isRedacted {
		out.Args = slices.Concat(redactedProgram(p), layoutArgs(p))
	}
	return &out
}

// redactedProgram says what kind of program p runs, and ends in a checksum.
func redactedProgram(p *sample.Program) []string {
	program, rest := launcher.Invocation(p.Args)
	all := hidden(p.Args...)
	hasStartersName := launcher.Starter(&sample.Program{Name: p.Name}) != nil // though its arguments may say otherwise
	isKnown := hasStartersName || launcher.Starter(p) != nil || launcher.IdlesByDesign(p) || launcher.IsShell(p)
	switch {
	case launcher.IsRetitled(p):
		return []string{program, all}
	case isKnown:
		args := []string{program}
		if launcher.IsPython(p) {
			args = []string{"python", "-m", program}
		}
		if slices.Contains(rest, "launch") {
			args = append(args, "launch")
		}
		return append(args, all)
	case launcher.IsPython(p):
		// A fork has the same command line, and a rank that Lightning starts only the same script.
		return []string{path.Base(p.Args[0]), "-X" + checksum(p.Args...), hidden(program)}
	}
	return []string{p.Name, all}
}

var (
	layoutFlag = lazy.Regexp(`^--((local.|node.|global.)?rank|world.size|n.gpus|num.gpus|nproc.per.node|nnodes)$`)
	// roleMarks are the arguments by which helpers are known.
	roleMarks = map[state.Role]string{
		state.CompileWorker: "_inductor.compile_worker",
		state.Bookkeeper:    "multiprocessing.resource_tracker",
	}
)

// layoutArgs returns the arguments that place a process in its job.
func layoutArgs(p *sample.Program) []string {
	var kept []string
	for i, arg := range p.Args {
		name, value, assigns := strings.Cut(arg, "=")
		if !assigns && i+1 < len(p.Args) {
			value = p.Args[i+1]
		}
		switch strings.ReplaceAll(name, "-", "_") {
		case "__multiprocessing_fork":
			kept = append(kept, name)
		case "__group_name", "__dist_url":
			kept = append(kept, name+"="+checksum(value))
		default:
			if strings.HasPrefix(name, "--") && layoutFlag().MatchString(name) {
				kept = append(kept, name+"="+numberOrNothing(value))
			}
		}
	}
	if mark, found := roleMarks[launcher.HelperRole(p)]; found {
		kept = append(kept, mark)
	}
	if launcher.ShowsPipeline(p) {
		kept = append(kept, "--pipeline-parallel")
	}
	return kept
}

func numberOrNothing(value string) string {
	if _, err := strconv.Atoi(value); err != nil {
		return "?"
	}
	return value
}

// Narrow returns the part of s that concerns some processes: those, their rows, outputs, limits, stacks and exits,
// and their ancestors. Each card keeps its totals.
func Narrow(s sample.Sample, concerns func(pid int) bool) sample.Sample {
	kept := map[int]bool{}
	for _, p := range s.Processes {
		if !concerns(p.PID) {
			continue
		}
		pid := p.PID
		for !kept[pid] {
			kept[pid] = true
			if at, found := sample.FindProcess(s.Processes, pid); found {
				pid = s.Processes[at].Parent
			}
		}
	}
	s.Processes = slices.DeleteFunc(slices.Clone(s.Processes), func(p sample.Process) bool { return !kept[p.PID] })
	s.Exits = slices.DeleteFunc(slices.Clone(s.Exits), func(x sample.Exit) bool { return !concerns(x.PID) })
	s.Outputs = narrowOutputs(s.Outputs, concerns)
	s.Cgroups = s.Cgroups.Narrow(concerns)
	s.SharedMemory = s.SharedMemory.Narrow(concerns)
	s.Blocked = list.Filter(s.Blocked, concerns)
	s.GPUs = slices.Clone(s.GPUs)
	for i := range s.GPUs {
		g := &s.GPUs[i]
		g.Rows = slices.DeleteFunc(slices.Clone(g.Rows), func(r sample.Row) bool { return !concerns(r.Owner) && !concerns(r.PID) })
	}
	return withStacksOf(s, concerns)
}
