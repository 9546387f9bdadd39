package detect

import (
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// squeezedRank is a rank with the pool that holds it back.
type squeezedRank struct {
	*state.Rank
	pool        cpuPool
	utilPercent int
}

const (
	adviceQuota = "Its cgroup has a CPU quota: raise docker's --cpus, the pod's limits.cpu or systemd's CPUQuota, " +
		"to a core for each rank and each worker."
	adviceSlurmCPUs = "Likely Slurm gave it few CPUs: raise --cpus-per-task to a core for each rank and each worker of a task, " +
		"and give that to srun too."
	adviceCpuset  = "Its container may have few CPUs: widen docker's --cpuset-cpus, or the pod's CPU request."
	adviceTaskset = "Likely taskset, numactl or mpirun pinned it: widen that, or give mpirun --bind-to none."
	adviceOpenMP  = "A library may have pinned it on import: unset OMP_PROC_BIND and GOMP_CPU_AFFINITY, and set KMP_AFFINITY=disabled."
	adviceUnpin   = "The workers have other cores than their rank, likely from a library that pins them: " +
		"call os.sched_setaffinity(0, range(os.cpu_count())) in worker_init_fn."
	adviceLessCPU = "If it can have no more, more workers will not help: cache what is decoded, or move augmentation to the GPU."
)

func cpuLimitFinding(j *state.Job, squeezed []squeezedRank) state.Finding {
	f := state.Finding{Severity: state.Warning}
	var pools []cpuPool
	seen := map[cpuPoolKey]bool{}
	utilPercents := 0
	isInDoubt := true
	for _, r := range squeezed {
		place := j.PlaceOf(r.Rank)
		place.Note = "CPU-LIMITED to " + humanize.Cores(r.pool.allowedPercent)
		if r.pool.ranks > 1 {
			place.Note += ", shared"
		}
		if r.pool.mayOnlySpin() {
			place.Note = "likely " + place.Note
		} else {
			isInDoubt = false
		}
		f.Where = append(f.Where, place)
		utilPercents += r.utilPercent
		if !seen[r.pool.cpuPoolKey] {
			seen[r.pool.cpuPoolKey] = true
			pools = append(pools, r.pool)
		}
		f.Advice = withAdvice(f.Advice, cpuLimitAdvice(j, r)...)
	}
	f.Advice = append(f.Advice, adviceLessCPU)
	f.Summary = fmt.Sprintf("%s %s, and %s.",
		cpuUsers(j, f.Where, pools), cpuAllowance(pools, underSlurm(j, squeezed[0].Rank)), gpusBusy(len(squeezed), utilPercents))
	if isInDoubt {
		f.Summary += " More cores would likely help, but a rank that only waits for its peers spins one too."
	}
	return f
}

// underSlurm also goes by the variables, since a cluster may bind tasks without cgroups.
func underSlurm(j *state.Job, r *state.Rank) bool {
	return j.SlurmJob != "" || r.Program != nil && r.Program.Vars["SLURM_JOB_ID"] != ""
}

func cpuLimitAdvice(j *state.Job, r squeezedRank) []string {
	switch {
	case r.pool.isQuota():
		return []string{adviceQuota}
	case !r.pool.holds(r.CPULimit):
		return []string{adviceUnpin, adviceOpenMP}
	case underSlurm(j, r.Rank):
		return []string{adviceSlurmCPUs, adviceOpenMP}
	case j.Container != "":
		return []string{adviceCpuset, adviceTaskset, adviceOpenMP}
	}
	return []string{adviceTaskset, adviceOpenMP}
}

// cpuUsers gives "Job A ranks 0-3 and 16 workers use".
func cpuUsers(j *state.Job, where []state.Place, pools []cpuPool) string {
	ranks, workers := 0, 0
	for _, p := range pools {
		ranks += p.busyRanks
		workers += p.busyWorkers
	}
	switch {
	case workers == 0:
		return subject(j, where) + " " + humanize.Verb(len(where), "use")
	case ranks > 0:
		return subject(j, where) + " and " + humanize.Count(workers, "worker") + " use"
	}
	return fmt.Sprintf("%s %s on %s that use", subject(j, where), humanize.Verb(len(where), "depend"), humanize.Count(workers, "worker"))
}

// cpuAllowance gives "all of the 2 cores that affinity allows (CPUs 0-1), of the host's 64".
func cpuAllowance(pools []cpuPool, underSlurm bool) string {
	allowedPercent, quotas, hostCPUs := 0, 0, 0
	hosts := map[string]bool{}
	for _, p := range pools {
		allowedPercent += p.allowedPercent
		if p.isQuota() {
			quotas++
		}
		if !hosts[p.host] {
			hosts[p.host] = true
			hostCPUs += p.hostCPUs
		}
	}
	cause := "affinity"
	switch {
	case quotas == len(pools):
		cause = "a CPU quota"
	case quotas > 0:
		cause = "affinity or a CPU quota"
	case underSlurm && pools[0].busyRanks > 0:
		cause = "affinity under Slurm"
	}
	whose := "the host's"
	if len(hosts) > 1 {
		whose = fmt.Sprintf("%d hosts'", len(hosts))
	}
	return fmt.Sprintf("all of the %s that %s allows%s, of %s %d", humanize.Cores(allowedPercent), cause, poolsAside(pools), whose, hostCPUs)
}

// poolsAside says which cores they are, or how they are divided.
func poolsAside(pools []cpuPool) string {
	first := pools[0]
	isUnlike := func(p cpuPool) bool { return p.ranks != 1 || p.allowedPercent != first.allowedPercent }
	switch {
	case len(pools) == 1 && !first.isQuota():
		return fmt.Sprintf(" (%s %s)", humanize.Plural(first.cores.Count(), "CPU"), first.cores)
	case len(pools) > 1 && !slices.ContainsFunc(pools, isUnlike):
		return fmt.Sprintf(" (%s a rank)", humanize.Cores(first.allowedPercent))
	}
	return ""
}
