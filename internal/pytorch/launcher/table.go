package launcher

import (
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
