package launcher

import (
	"path"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Invocation returns what a command line runs, seen through the Python interpreter: the script's base name
// or the module, and its arguments.
func Invocation(args []string) (program string, rest []string) {
	if len(args) == 0 {
		return "", nil
	}
	if !isInterpreter(args[0]) {
		if word, _, spaced := strings.Cut(args[0], " "); spaced && !strings.HasPrefix(word, "/") {
			return word, args[1:] // a title
		}
		return path.Base(args[0]), args[1:]
	}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-m" && i+1 < len(args):
			return args[i+1], args[i+2:]
		case arg == "-c":
			return path.Base(args[0]), args[i:]
		case arg == "-W" || arg == "-X":
			i++
		case !strings.HasPrefix(arg, "-"):
			return path.Base(arg), args[i+1:]
		}
	}
	return path.Base(args[0]), args[1:]
}

// Title is a command line without its interpreter, its folders and the flags that differ from rank to rank.
func Title(p *sample.Program) string {
	program, rest := Invocation(p.Args)
	if program == "" {
		return p.Name
	}
	kept := []string{program}
	for i := 0; i < len(rest); i++ {
		name, _, assigns := strings.Cut(rest[i], "=")
		switch {
		case !slices.Contains([]string{"rank", "local_rank", "group_name", "n_gpus", "world_size"}, flagName(name)):
			kept = append(kept, rest[i])
		case !assigns:
			i++
		}
	}
	return strings.Join(kept, " ")
}

// flag returns the last value given to the first of these long flags that is there. Hyphens match underscores.
func flag(args []string, names ...string) string {
	for _, wanted := range names {
		for i, arg := range slices.Backward(args) {
			name, value, assigns := strings.Cut(arg, "=")
			switch {
			case flagName(name) != wanted:
			case assigns:
				return value
			case i+1 < len(args):
				return args[i+1]
			}
		}
	}
	return ""
}

func flagName(arg string) string {
	if name, ok := strings.CutPrefix(arg, "--"); ok {
		return strings.ReplaceAll(name, "-", "_")
	}
	return ""
}

// AgentLayout is what an elastic agent's command line says of its ranks, for when their variables are hidden.
func AgentLayout(agent *sample.Program) Identity {
	id := Identity{LocalSize: count(flag(agent.Args, "nproc_per_node")), Node: count(flag(agent.Args, "node_rank"))}
	nodes := opt.Of(1)
	if given := flag(agent.Args, "nnodes"); given != "" {
		nodes = count(given)
	}
	id.WorldSize = opt.If(id.LocalSize.Or(0)*nodes.Or(0), id.LocalSize.Known() && nodes.Known())
	return id
}

// ProxyRendezvous is where MPICH's proxies of one job report to, or empty. Its ranks' variables do not name their job.
func ProxyRendezvous(proxy *sample.Program) string { return flag(proxy.Args, "control_port") }

// ShowsPipeline reports whether a command line or title asks for pipeline stages, whose sizes differ by design.
func ShowsPipeline(p *sample.Program) bool {
	if IsRetitled(p) && strings.Contains(titleOf(p), "_PP") {
		return true
	}
	for i, arg := range p.Args {
		name, value, assigns := strings.Cut(strings.ToLower(strings.ReplaceAll(arg, "-", "_")), "=")
		if !assigns && i+1 < len(p.Args) {
			value = p.Args[i+1]
		}
		name = strings.TrimLeft(name[strings.LastIndex(name, ".")+1:], "_")
		if !namesPipelineStages(name) {
			continue
		}
		isSwitch := strings.HasPrefix(arg, "--") && !assigns && (value == "" || strings.HasPrefix(value, "--"))
		turnsOff := strings.HasPrefix(name, "no_") || strings.HasPrefix(name, "disable_")
		if count(value).Or(0) > 1 || (isSwitch && !turnsOff) {
			return true
		}
	}
	return false
}

// namesPipelineStages takes an option's name in lower case, with underscores.
func namesPipelineStages(name string) bool {
	if strings.Contains(name, "pipeline") && (strings.Contains(name, "parallel") || strings.Contains(name, "stage")) {
		return true
	}
	return strings.HasPrefix(name, "pipe_parallel") || slices.Contains([]string{"pp", "pp_size", "pp_degree", "num_stages"}, name)
}

func titleOf(p *sample.Program) string {
	if len(p.Args) == 0 {
		return p.Name
	}
	return p.Args[0]
}

func isInterpreter(executable string) bool { return strings.HasPrefix(path.Base(executable), "python") }
