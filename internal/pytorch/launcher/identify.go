package launcher

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// byVars names the variables of one family. They are never mixed with another's.
type byVars struct {
	needs                               []string
	rank, local, node, world, localSize string
	key                                 []string // MASTER_ADDR and MASTER_PORT if empty
}

// torchVars is the family that init_process_group reads.
func torchVars(needs ...string) byVars {
	return byVars{needs: needs, rank: "RANK", local: "LOCAL_RANK", world: "WORLD_SIZE", localSize: "LOCAL_WORLD_SIZE"}
}

func (family byVars) identify(p *sample.Program) (Identity, bool) {
	if slices.ContainsFunc(family.needs, func(name string) bool { return !count(p.Vars[name]).Known() }) {
		return Identity{}, false
	}
	id := Identity{
		Rank: count(p.Vars[family.rank]), LocalRank: count(p.Vars[family.local]), Node: count(p.Vars[family.node]),
		WorldSize: count(p.Vars[family.world]), LocalSize: count(p.Vars[family.localSize]),
	}
	key := family.key
	if key == nil {
		key = []string{"MASTER_ADDR", "MASTER_PORT"}
		id.Master = p.Vars["MASTER_ADDR"]
		id.Loopback = isLoopback(id.Master)
	}
	if p.Vars[key[len(key)-1]] != "" {
		id.JobKey = joinVars(p.Vars, slices.Concat(key, []string{family.world, "SLURM_JOB_ID"})...)
		id.Rendezvous = id.JobKey
	}
	return id, true
}

// errorFile is <launch>/attempt_<restart>/<local rank>/error.json. It names the launch even when the agent
// is dead, and the true local rank under --virtual-local-rank.
var errorFile = regexp.MustCompile(`^(.*)/attempt_\d+/(\d+)/error\.json$`)

func identifyElastic(p *sample.Program) (Identity, bool) {
	runID, elastic := p.Vars["TORCHELASTIC_RUN_ID"]
	id, ok := torchVars("RANK").identify(p)
	if !elastic || !ok {
		return Identity{}, false
	}
	id.Attempt = count(p.Vars["TORCHELASTIC_RESTART_COUNT"]).Or(0)
	if id.Rendezvous != "" {
		id.Rendezvous += "|" + runID
	}
	id.JobKey = id.Rendezvous + "|" + p.Vars["GROUP_RANK"]
	if parts := errorFile.FindStringSubmatch(p.Vars["TORCHELASTIC_ERROR_FILE"]); parts != nil {
		id.JobKey = parts[1]
		id.LocalRank = count(parts[2])
	}
	return id, true
}

func identifyByFlags(p *sample.Program) (Identity, bool) {
	id := Identity{
		Rank:      count(flag(p.Args, "rank", "global_rank")),
		LocalRank: count(flag(p.Args, "local_rank")),
		WorldSize: count(flag(p.Args, "world_size", "n_gpus", "num_gpus")),
		LocalSize: count(flag(p.Args, "n_gpus", "num_gpus")),
		JobKey:    flag(p.Args, "group_name", "dist_url"),
	}
	world, sized := id.WorldSize.Get()
	id.Doubtful = !sized
	return id, id.Numbered() && (!sized || id.Rank.Or(0) < world)
}

func identifySlurmTask(p *sample.Program) (Identity, bool) {
	id, ok := byVars{
		needs: []string{"SLURM_PROCID", "SLURM_STEP_ID"}, rank: "SLURM_PROCID", local: "SLURM_LOCALID", world: "SLURM_STEP_NUM_TASKS",
		key: []string{"SLURM_STEP_ID"},
	}.identify(p)
	if !id.WorldSize.Known() {
		id.WorldSize = count(p.Vars["SLURM_NTASKS"])
	}
	return id, ok && id.WorldSize.Or(0) > 1 // a batch script is task 0 of one
}

func identifyRayWorker(p *sample.Program) (Identity, bool) {
	title := titleOf(p)
	return Identity{JobKey: "ray|" + p.Vars["RAY_JOB_ID"]}, strings.HasPrefix(title, "ray::") && strings.Contains(title, "TrainWorker")
}

var parallelIndex = regexp.MustCompile(`(DP|PP|TP)(\d+)`)

// orderShift packs a worker's positions into one number, which sorts by DP, then PP, then TP.
var orderShift = map[string]int{"DP": 20, "PP": 10, "TP": 0}

// byTitle reads titles such as VLLM::Worker_DP0_PP0_TP1.
func byTitle(pattern string) func(*sample.Program) (Identity, bool) {
	worker := regexp.MustCompile(pattern)
	return func(p *sample.Program) (Identity, bool) {
		title := titleOf(p)
		if !IsRetitled(p) || !worker.MatchString(title) {
			return Identity{}, false
		}
		var id Identity
		indices := parallelIndex.FindAllStringSubmatch(title, -1)
		for _, index := range indices {
			axis, position := index[1], count(index[2]).Or(0)
			id.Order += (position + 1) << orderShift[axis]
		}
		if len(indices) == 1 {
			id.Rank = count(indices[0][2])
		}
		return id, true
	}
}

// count reads a rank or a size. The bound keeps a wild value from sizing a loop.
func count(text string) opt.Value[int] {
	n, err := strconv.Atoi(text)
	return opt.If(n, err == nil && n >= 0 && n <= 1<<20)
}

func joinVars(vars sample.Vars, names ...string) string {
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = vars[name]
	}
	return strings.Join(values, "|")
}

func isLoopback(address string) bool {
	return slices.Contains([]string{"", "localhost", "::1", "0.0.0.0"}, address) || strings.HasPrefix(address, "127.")
}
