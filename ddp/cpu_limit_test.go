package ddp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func pinned(format string, args ...any) sample.CPULimit {
	return sample.CPULimit{Affinity: sample.ParseCPUSet(fmt.Sprintf(format, args...))}
}

func quota(percent int) sample.CPULimit {
	return sample.CPULimit{Affinity: wholeHost.Affinity, QuotaPercent: opt.Of(percent), QuotaID: 7}
}

var wholeHost = pinned("0-63")

// cpuShape is how a rank and each of its workers are limited, what they use, and how busy its GPU is.
type cpuShape struct {
	rank, worker                            sample.CPULimit
	rankPercent, workerPercent, utilPercent int
}

type cpuCase struct {
	name    string
	launch  sim.Launch
	workers int
	shape   func(rank, second int) cpuShape
	// These are empty for a job that must raise no cpu_limit.
	findings, summary, advice string
}

func alike(shape cpuShape) func(int, int) cpuShape { return func(int, int) cpuShape { return shape } }

var (
	onTwoCores = cpuShape{pinned("0-1"), pinned("0-1"), 10, 20, 35}
	atLarge    = cpuShape{wholeHost, wholeHost, 100, 40, 97}
)

func ownCore(rankPercent, workerPercent, utilPercent int) func(int, int) cpuShape {
	return func(rank, _ int) cpuShape {
		return cpuShape{pinned("%d", rank), pinned("%d", rank), rankPercent, workerPercent, utilPercent}
	}
}

func squeezedJobs() []cpuCase {
	const all = "cpu_limit! ranks 0-3 GPUs 0-3"
	slurm := sim.Launch{Agent: sim.Process{Vars: vars("SLURM_JOB_ID=77")}}
	return []cpuCase{
		{"shared cores", sim.Launch{}, 2, alike(onTwoCores), all,
			"Job A ranks 0-3 and 8 workers use all of the 2 cores that affinity allows (CPUs 0-1), of the host's 64, and their GPUs are", "taskset"},
		{"one CPU a task", slurm, 2, ownCore(30, 35, 40), all,
			"all of the 4 cores that affinity under Slurm allows (1 core a rank), of the host's 64", "--cpus-per-task"},
		{"no workers", slurm, 0, ownCore(100, 0, 40), all, "Job A ranks 0-3 use all of the 4 cores", "--cpus-per-task"},
		{"one rank", sim.Launch{}, 2, func(rank, second int) cpuShape {
			if rank == 2 {
				return ownCore(30, 35, 40)(rank, second)
			}
			return atLarge
		}, "cpu_limit! rank 2 GPU 2", "rank 2 and 2 workers use all of the 1 core that affinity allows (CPU 2), of the host's 64, and its GPU is", "taskset"},
		{"workers alone", slurm, 2, alike(cpuShape{wholeHost, pinned("0"), 20, 12, 20}), all,
			"ranks 0-3 depend on 8 workers that use all of the 1 core that affinity allows (CPU 0)", "worker_init_fn"},
		{"a crowd", sim.Launch{}, 16, alike(cpuShape{pinned("0-1"), pinned("0-1"), 2, 3, 8}), all, "and 64 workers use", "taskset"},
		{"quota", sim.Launch{}, 2, alike(cpuShape{quota(200), quota(200), 10, 20, 35}), all, "2 cores that a CPU quota allows, of the host's 64", "--cpus,"},
		{"fractional quota", sim.Launch{}, 0, alike(cpuShape{quota(150), quota(150), 37, 0, 35}), all, "1.5 cores that a CPU quota", "limits.cpu"},
		{"short breaks", sim.Launch{}, 2, func(_, second int) cpuShape {
			if second%70 >= 62 {
				return cpuShape{onTwoCores.rank, onTwoCores.worker, 5, 0, 0}
			}
			return onTwoCores
		}, all, "2 cores", "taskset"},
	}
}

func unsqueezedJobs() []cpuCase {
	return []cpuCase{
		{name: "spinning on a core each", shape: ownCore(100, 0, 96)},
		{name: "a full quota that is enough", workers: 2, shape: alike(cpuShape{quota(800), quota(800), 100, 50, 92})},
		{name: "the whole host", workers: 15, shape: alike(cpuShape{wholeHost, wholeHost, 100, 100, 40})},
		{name: "a quota of the whole host", workers: 15, shape: alike(cpuShape{quota(6400), quota(6400), 100, 100, 40})},
		{name: "the whole host, divided", workers: 15, shape: func(rank, _ int) cpuShape {
			own := pinned("%d-%d", 16*rank, 16*rank+15)
			return cpuShape{own, own, 100, 100, 40}
		}},
		{name: "slow storage", workers: 2, shape: alike(cpuShape{pinned("0-7"), pinned("0-7"), 40, 30, 30})},
		{name: "workers that are free", workers: 2, shape: func(rank, _ int) cpuShape { return cpuShape{pinned("%d", rank), wholeHost, 100, 60, 50} }},
		{name: "threads that are free", shape: ownCore(380, 0, 50)},
		{name: "unread limits", workers: 2, shape: alike(cpuShape{rankPercent: 10, workerPercent: 20, utilPercent: 35})},
		{name: "a server", launch: sim.Launch{Script: "-m vllm.entrypoints.openai.api_server"}, shape: ownCore(100, 0, 40)},
		{name: "a stall", shape: ownCore(100, 0, 0)},
		{name: "validation", workers: 2, shape: func(_, second int) cpuShape {
			shape := onTwoCores
			if second%300 >= 110 {
				shape.utilPercent = 96
			}
			return shape
		}},
	}
}

// cpuJob has four ranks on a host of 64 cores. It is past its warm-up.
type cpuJob struct {
	*scene
	cpuCase
	dice    dice
	job     sim.Job
	loaders [][]int
	second  int
}

func newCPUJob(t *testing.T, c cpuCase, seed int) *cpuJob {
	s := newScene(t, 4)
	s.Host.CPUs = opt.Of(64)
	c.launch.Ranks = 4
	j := &cpuJob{scene: s, cpuCase: c, dice: newDice(seed), job: s.Torchrun(c.launch)}
	for _, pid := range s.place(9000, j.job.Ranks...) {
		j.loaders = append(j.loaders, s.Loaders(pid, c.workers))
	}
	s.Now = s.Now.Add(time.Hour)
	return j
}

// work does a second's.
func (j *cpuJob) work(time.Duration) {
	use := func(pid int, limit sample.CPULimit, percent int) {
		p := j.Process(pid)
		p.CPULimit = limit
		p.Usage.CPUMillis += int64(percent * j.dice.between(90, 106) / 10)
	}
	for rank, pid := range j.job.Ranks {
		shape := j.shape(rank, j.second)
		use(pid, shape.rank, shape.rankPercent)
		for _, worker := range j.loaders[rank] {
			use(worker, shape.worker, shape.workerPercent)
		}
		j.Work(rank, min(shape.utilPercent*j.dice.between(92, 108)/100, 100), 80+6*shape.utilPercent)
	}
	j.second++
}

func (j *cpuJob) runFor(span time.Duration) *state.State {
	j.play(span, time.Second, j.work)
	return j.tracker.State()
}

func hasCPULimit(st *state.State) bool {
	return slices.ContainsFunc(st.EveryFinding(), func(f state.Finding) bool { return f.Kind == "cpu_limit" })
}

const cpuSeeds = 4

func TestSqueezedJobsAreNamedOnceWithTheirCause(t *testing.T) {
	for _, c := range squeezedJobs() {
		t.Run(c.name, func(t *testing.T) {
			for seed := range cpuSeeds {
				j := newCPUJob(t, c, seed)
				equal(t, "raised early", hasCPULimit(j.runFor(175*time.Second)), false)
				if got := describeFindings(j.runFor(35 * time.Second).Findings); got != c.findings {
					t.Fatalf("seed %d gives %q, want %q", seed, got, c.findings)
				}
				st := j.runFor(4 * time.Minute)
				equal(t, "the record", describeFindings(st.EveryFinding()), c.findings)
				contains(t, st.Findings[0].Summary, c.summary)
				contains(t, st.Findings[0].Advice[0], c.advice)

				j.shape = alike(atLarge)
				equal(t, "once cured", describeFindings(j.runFor(40*time.Second).Findings), "")
			}
		})
	}
}

func TestUnsqueezedJobsRaiseNoCPULimit(t *testing.T) {
	for _, c := range unsqueezedJobs() {
		t.Run(c.name, func(t *testing.T) {
			for seed := range cpuSeeds {
				equal(t, fmt.Sprint("raised with seed ", seed), hasCPULimit(newCPUJob(t, c, seed).runFor(8*time.Minute)), false)
			}
		})
	}
}

func TestACoreThatARankMayOnlySpinIsNoCertainCause(t *testing.T) {
	for _, c := range []struct {
		cpuCase
		inDoubt bool
	}{
		{cpuCase{name: "no workers", shape: ownCore(100, 0, 60)}, true},
		{cpuCase{name: "light workers", workers: 2, shape: ownCore(92, 4, 60)}, true},
		{cpuCase{name: "busy workers", workers: 2, shape: ownCore(30, 35, 60)}, false},
		{cpuCase{name: "shared cores", shape: alike(cpuShape{pinned("0-1"), pinned("0-1"), 50, 0, 60})}, false},
	} {
		f := newCPUJob(t, c.cpuCase, 1).runFor(4 * time.Minute).Findings[0]
		equal(t, c.name+": the sentence", strings.Contains(f.Summary, "likely"), c.inDoubt)
		equal(t, c.name+": the note", strings.Contains(f.Where[0].Note, "likely"), c.inDoubt)
	}
}

func TestCPULimitWaitsForTheEndOfWarmUp(t *testing.T) {
	j := newCPUJob(t, squeezedJobs()[0], 1)
	j.Now = start
	equal(t, "in warm-up", hasCPULimit(j.runFor(12*time.Minute)), false)
	equal(t, "after it", hasCPULimit(j.runFor(90*time.Second)), true)
}

func TestNewWorkersAreTakenToBeLimitedAsTheLastWere(t *testing.T) {
	j := newCPUJob(t, squeezedJobs()[4], 1)
	j.runFor(time.Minute)
	j.shape = alike(cpuShape{wholeHost, sample.CPULimit{}, 20, 12, 20})
	equal(t, "raised", hasCPULimit(j.runFor(3*time.Minute)), true)
}

func TestOneLookUpholdsACPULimitWhileItsRanksAreConfined(t *testing.T) {
	for want, shape := range map[string]cpuShape{"cpu_limit! ranks 0-3 GPUs 0-3": onTwoCores, "": atLarge} {
		j := newCPUJob(t, squeezedJobs()[0], 1)
		j.runFor(4 * time.Minute)
		j.handOver()
		j.shape = alike(shape)
		equal(t, "findings", describeFindings(j.runFor(time.Second).Findings), want)
	}
}

func TestCPULimitStandsForTheStarvingThatItCauses(t *testing.T) {
	tr := newTraining(t, 1, 4)
	tr.Host.CPUs = opt.Of(64)
	tr.Now = tr.Now.Add(time.Hour)
	tr.busyWorker = func(int) bool { return true }
	starving := func(rank int, _ time.Duration) ([]spell, int) {
		for _, pid := range []int{tr.job.Ranks[rank], tr.workers[rank]} {
			tr.Process(pid).CPULimit = pinned("0-1")
			tr.Process(pid).Usage.CPUMillis += 250
		}
		return step(0, spell{atLoader, 1.5}), 35
	}
	equal(t, "at first", describeFindings(tr.follow(2*time.Minute, starving).Findings), "starved! ranks 0-3 GPUs 0-3")
	st := tr.follow(2*time.Minute, starving)
	equal(t, "the record", describeFindings(st.EveryFinding()), "cpu_limit! ranks 0-3 GPUs 0-3")
	equal(t, "the site", st.Findings[0].Where[3].Site.Or(state.Site{}).File, "dataset.py")
	contains(t, st.Findings[0].Summary, "mostly at dataset.py:22")

	tr.handOver()
	equal(t, "sites in a recorder's sentence", strings.Count(tr.follow(time.Second, starving).Findings[0].Summary, "dataset.py"), 1)
}

func TestCPUsOfOneNumberOnTwoHostsAreApart(t *testing.T) {
	tracker := ddp.NewTracker()
	var parts []*cpuJob
	for node := range 2 {
		c := squeezedJobs()[0]
		c.launch = sim.Launch{Node: node, Nodes: 2, Master: "10.0.0.1"}
		parts = append(parts, newCPUJob(t, c, node))
	}
	parts[1].Host.Name = "node8"
	parts[1].Host.BootID = "another"
	for range 200 {
		for _, part := range parts {
			part.work(0)
			part.Now = part.Now.Add(time.Second)
		}
		tracker.Observe(parts[0].Sample(), parts[1].Sample())
	}
	findings := tracker.State().Findings
	equal(t, "findings", describeFindings(findings), "cpu_limit! ranks 0-7 GPUs 0-3")
	contains(t, findings[0].Summary, "all of the 4 cores that affinity allows, of 2 hosts' 128")
}

// BenchmarkCPULimit is a look at 8 squeezed ranks with 64 workers, beside one at the same job with its limits unknown.
func BenchmarkCPULimit(b *testing.B) {
	for _, known := range []bool{false, true} {
		b.Run(fmt.Sprint("known=", known), func(b *testing.B) {
			s := newScene(b, 8)
			s.Host.CPUs = opt.If(64, known)
			for rank, pid := range s.torchrun(8, 9000).Ranks {
				s.Work(rank, 40, 300)
				for _, each := range append(s.Loaders(pid, 8), pid) {
					s.Process(each).CPULimit = opt.If(pinned("%d", rank), known).Or(sample.CPULimit{})
				}
			}
			s.Now = s.Now.Add(time.Hour)
			for b.Loop() {
				for i := range s.Processes {
					s.Processes[i].Usage.CPUMillis += 110
				}
				s.look()
			}
		})
	}
}
