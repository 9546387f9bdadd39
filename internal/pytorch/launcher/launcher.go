// Package launcher knows what each launcher leaves in /proc: how its own process looks, and how its ranks
// declare themselves. To add a launcher, add an entry to the table in table.go.
package launcher

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Launcher is one way of starting ranks.
type Launcher struct {
	Name string
	// Elastic marks torchrun and its front ends: their agent sets every rank's variables afresh, and ends the
	// job when a rank fails.
	Elastic bool
	// Shared marks a starter that does not exist for one job alone.
	Shared bool
	// OneStep marks a shared starter whose children are all tasks of one job.
	OneStep bool
	// StaysParent marks a starter that alone sets its ranks' variables, and lives as long as they do. A rank of its
	// that has passed to init is an orphan.
	StaysParent bool
	// ParentIsRankZero is true where the first rank starts the others and declares nothing itself.
	ParentIsRankZero bool
	// Serves marks inference servers, which idle, jump and fill cards by design.
	Serves bool

	// programs are the scripts, modules or executables by which its own process, the starter, is known.
	programs []string
	// vars are the variables that identify reads, beyond commonVars. A final * matches any ending.
	vars     []string
	identify func(*sample.Program) (Identity, bool)
}

// Identity is what a process declares about its place in a job.
type Identity struct {
	Launcher  *Launcher
	Rank      opt.Value[int]
	LocalRank opt.Value[int]
	Node      opt.Value[int]
	WorldSize opt.Value[int]
	LocalSize opt.Value[int]
	Attempt   int
	// Order sorts ranks that declare a position but no number.
	Order int
	// JobKey is equal among the ranks of one launch on one host.
	JobKey string
	// Rendezvous is equal among all parts of a job, on any host. It is empty where nothing says so.
	Rendezvous string
	// Master is the address of rank 0, where Rendezvous begins with one.
	Master string
	// Loopback is true where Rendezvous means something on one machine only.
	Loopback bool
	// Doubtful marks a flag that might mean something else, such as a LoRA rank. It needs peers that fit.
	Doubtful bool
}

// Numbered reports whether the identity tells this rank from its peers.
func (id Identity) Numbered() bool { return id.Rank.Known() || id.LocalRank.Known() || id.Order > 0 }

// Identify returns every identity that a process declares, the innermost launcher's first.
func Identify(p *sample.Program) []Identity {
	var found []Identity
	for _, l := range table {
		if l.identify == nil {
			continue
		}
		if id, ok := l.identify(p); ok {
			id.Launcher = l
			found = append(found, id)
		}
	}
	return found
}

// Starter returns the launcher whose own process this is, or nil.
func Starter(p *sample.Program) *Launcher {
	program, rest := Invocation(p.Args)
	if program == "accelerate" && !slices.Contains(rest, "launch") {
		return nil
	}
	program = strings.TrimSuffix(program, ":") // slurmstepd: [812.0]
	for _, name := range []string{program, p.Name} {
		for _, l := range table {
			if slices.Contains(l.programs, name) {
				return l
			}
		}
	}
	return nil
}

// Starts reports whether l's own process is where ranks of the other launcher come from.
func (l *Launcher) Starts(other *Launcher) bool { return l == other || (l.Elastic && other.Elastic) }

// commonVars are worth keeping under any launcher.
var commonVars = []string{
	"RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "HOSTNAME",
	"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
	"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF", "NCCL_*", "TORCH_NCCL_*", "GLOO_*",
}

// Keeps reports whether a variable describes the distributed set-up. No other is read into a Sample.
func Keeps(variable string) bool {
	matches := func(pattern string) bool {
		if prefix, wildcard := strings.CutSuffix(pattern, "*"); wildcard {
			return strings.HasPrefix(variable, prefix)
		}
		return variable == pattern
	}
	return slices.ContainsFunc(commonVars, matches) ||
		slices.ContainsFunc(table, func(l *Launcher) bool { return slices.ContainsFunc(l.vars, matches) })
}
