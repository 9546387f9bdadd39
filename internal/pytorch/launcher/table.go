package launcher

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// table is in order of precedence: variables are inherited, so the innermost launcher must come first.
var table = []*Launcher{
	{Name: "accelerate", Elastic: true, programs: []string{"accelerate", "accelerate-launch", "accelerate.commands.launch"}},
	{Name: "torch.distributed.launch", Elastic: true, programs: []string{"torch.distributed.launch"}},
	{
		Name: "torchrun", Elastic: true,
		programs: []string{"torchrun", "torch.distributed.run", "pt_elastic"},
		vars:     []string{"TORCHELASTIC_*", "GROUP_RANK", "GROUP_WORLD_SIZE", "ROLE_*"},
		identify: identifyElastic,
	},
	{
		Name: "deepspeed", StaysParent: true,
		programs: []string{"deepspeed.launcher.launch"},
		vars:     []string{"LOCAL_SIZE", "CROSS_RANK"},
		identify: byVars{
			needs: []string{"RANK", "LOCAL_RANK", "CROSS_RANK"},
			rank:  "RANK", local: "LOCAL_RANK", world: "WORLD_SIZE", localSize: "LOCAL_SIZE",
		}.identify,
	},
	{Name: "env", identify: torchVars("RANK", "LOCAL_RANK").identify},
	Lightning,
	{
		Name:     "paddle",
		programs: []string{"paddle.distributed.launch"},
		vars:     []string{"PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_LOCAL_RANK", "PADDLE_MASTER"},
		identify: byVars{
			needs: []string{"PADDLE_TRAINER_ID"}, rank: "PADDLE_TRAINER_ID", local: "PADDLE_LOCAL_RANK",
			world: "PADDLE_TRAINERS_NUM", key: []string{"PADDLE_MASTER"},
		}.identify,
	},
	{
		Name:     "horovod",
		programs: []string{"horovodrun"},
		vars:     []string{"HOROVOD_RANK", "HOROVOD_LOCAL_*", "HOROVOD_SIZE", "HOROVOD_GLOO_RENDEZVOUS_*"},
		identify: byVars{
			needs: []string{"HOROVOD_RANK"}, rank: "HOROVOD_RANK", local: "HOROVOD_LOCAL_RANK",
			world: "HOROVOD_SIZE", localSize: "HOROVOD_LOCAL_SIZE",
			key: []string{"HOROVOD_GLOO_RENDEZVOUS_ADDR", "HOROVOD_GLOO_RENDEZVOUS_PORT"},
		}.identify,
	},
	{
		Name: "mpirun", StaysParent: true,
		programs: []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted", "prterun", "prted"},
		vars:     []string{"OMPI_COMM_WORLD_*", "PMIX_NAMESPACE"},
		identify: byVars{
			needs: []string{"OMPI_COMM_WORLD_RANK"}, rank: "OMPI_COMM_WORLD_RANK", local: "OMPI_COMM_WORLD_LOCAL_RANK",
			world: "OMPI_COMM_WORLD_SIZE", localSize: "OMPI_COMM_WORLD_LOCAL_SIZE", key: []string{"PMIX_NAMESPACE"},
		}.identify,
	},
	{
		// MPICH and Intel MPI. Slurm sets PMI_RANK too, but only their Hydra sets MPI_LOCALRANKID.
		Name: "mpiexec", StaysParent: true,
		programs: []string{"mpiexec.hydra", "mpiexec.mpich", "mpirun.mpich", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy"},
		vars:     []string{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "I_MPI_HYDRA_UUID"},
		identify: byVars{
			needs: []string{"PMI_RANK", "MPI_LOCALRANKID"}, rank: "PMI_RANK", local: "MPI_LOCALRANKID",
			world: "PMI_SIZE", localSize: "MPI_LOCALNRANKS", key: []string{"I_MPI_HYDRA_UUID"},
		}.identify,
	},
	{Name: "multiproc", identify: identifyByFlags},
	{Name: "env", identify: byVars{needs: []string{"RANK"}, rank: "RANK", world: "WORLD_SIZE"}.identify},
	{
		Name: "srun", Shared: true, OneStep: true,
		programs: []string{"slurmstepd"},
		vars: []string{
			"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_NTASKS",
			"SLURM_STEP_NUM_TASKS", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS",
		},
		identify: identifySlurmTask,
	},
	{Name: "ray", Shared: true, programs: []string{"raylet"}, vars: []string{"RAY_JOB_ID"}, identify: identifyRayWorker},
	{Name: "vllm", Serves: true, programs: []string{"vllm", "vllm.entrypoints.openai.api_server"}, identify: byTitle(`^\w+::Worker(?:_|$)`)},
	{Name: "sglang", Serves: true, programs: []string{"sglang", "sglang.launch_server"}, identify: byTitle(`^sglang::scheduler`)},
}

// Lightning is named, since its ranks are also known by their place in the process tree.
var Lightning = &Launcher{
	Name: "lightning", ParentIsRankZero: true,
	vars:     []string{"NODE_RANK"},
	identify: byVars{needs: []string{"LOCAL_RANK", "NODE_RANK"}, local: "LOCAL_RANK", node: "NODE_RANK", world: "WORLD_SIZE"}.identify,
}

// The launchers that declare nothing. Their ranks are known by their place in the process tree, or in a file.
var (
	Spawn   = &Launcher{Name: "mp.spawn"}
	Fork    = &Launcher{Name: "mp.fork"}
	Unknown = &Launcher{Name: state.UnknownLauncher}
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
