package ddp_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// cluster is several nodes under one tracker, each with one launch.
type cluster struct {
	nodes   []*sim.Node
	jobs    []sim.Job
	down    map[int]bool
	tracker *ddp.Tracker
}

func newCluster(hosts int, launch func(host int) sim.Launch) *cluster {
	c := &cluster{down: map[int]bool{}, tracker: ddp.NewTracker()}
	for host := range hosts {
		l := launch(host)
		n := sim.NewNode("node"+strconv.Itoa(host), start, l.Ranks, sim.H100())
		job := n.Torchrun(l)
		for gpu, pid := range job.Ranks {
			n.Hold(pid, gpu, 20000)
			n.Work(gpu, 97, 600)
		}
		c.nodes, c.jobs = append(c.nodes, n), append(c.jobs, job)
	}
	return c
}

func oneJobOn(hosts, ranksEach int) *cluster {
	return newCluster(hosts, func(host int) sim.Launch {
		return sim.Launch{Ranks: ranksEach, Node: host, Nodes: hosts, Master: "node0"}
	})
}

func (c *cluster) samples() []sample.Sample {
	samples := make([]sample.Sample, len(c.nodes))
	for i, n := range c.nodes {
		if c.down[i] {
			samples[i] = sample.Sample{Time: n.Now, Host: sample.Host{Name: n.Host.Name}, Err: "connection refused"}
		} else {
			samples[i] = n.Sample()
		}
		n.Now = n.Now.Add(time.Second)
	}
	return samples
}

func (c *cluster) pass(span time.Duration) *state.State {
	for range span / time.Second {
		c.tracker.Observe(c.samples()...)
	}
	return c.tracker.State()
}

func TestPartsOnSeveralHosts(t *testing.T) {
	const joined, apart = "torchrun 0@0 1@1 2@0 3@1", "torchrun 0@0 1@1; torchrun 2@0 3@1"
	const twins = "torchrun 0@0 1@1; torchrun 0@0 1@1"
	for name, c := range map[string]struct {
		second sim.Launch
		master string
		want   string
	}{
		"one rendezvous": {sim.Launch{Node: 1}, "node0", joined},
		"another port":   {sim.Launch{Node: 1, Port: 29501}, "node0", apart},
		"another user":   {sim.Launch{Node: 1, Agent: sim.Process{User: "bob"}}, "node0", apart},
		"loopback":       {sim.Launch{Node: 1}, "localhost", apart},
		"the same ranks": {sim.Launch{}, "node0", twins},
	} {
		st := newCluster(2, func(host int) sim.Launch {
			l := []sim.Launch{{}, c.second}[host]
			l.Ranks, l.Nodes, l.Master = 2, 2, c.master
			return l
		}).pass(time.Second)
		equal(t, name, describeJobs(st), c.want)
	}
}

func TestOrphansStayOutOfARelaunch(t *testing.T) {
	c := oneJobOn(2, 2)
	c.nodes[1].Kill(c.jobs[1].Launcher)
	equal(t, "with one agent dead", describeJobs(c.pass(time.Minute)), "torchrun 0@0 1@1 2@0 3@1")
	relaunch := func(host int) {
		for gpu, pid := range c.nodes[host].Torchrun(sim.Launch{Ranks: 2, Node: host, Nodes: 2, Master: "node0"}).Ranks {
			c.nodes[host].Hold(pid, 1-gpu, 9000)
		}
		c.tracker = ddp.NewTracker()
	}
	c.nodes[0].Kill(c.jobs[0].All()...)
	relaunch(0)
	equal(t, "on one host", describeJobs(c.pass(time.Second)), "torchrun 2@0 3@1; torchrun 0@1 1@0")
	relaunch(1)
	equal(t, "on both", describeJobs(c.pass(time.Second)), "torchrun 2@0 3@1; torchrun 0@1 1@0 2@1 3@0")
}

func TestJobTakesTheIDOfItsLowestRanksPart(t *testing.T) {
	alone, both := oneJobOn(2, 2), oneJobOn(2, 2)
	alone.down[1] = true
	both.nodes[0], both.nodes[1] = both.nodes[1], both.nodes[0]
	equal(t, "id", both.pass(time.Second).Jobs[0].ID, alone.pass(time.Second).Jobs[0].ID)
}

func TestHostThatErrorsLeavesItsRanksUnknown(t *testing.T) {
	c := oneJobOn(2, 2)
	c.nodes[1].Hold(c.jobs[1].Launcher, 0, 520)
	c.pass(time.Minute)
	c.down[1] = true
	c.nodes[0].Work(0, 0, 70)
	c.nodes[0].Work(1, 0, 70)
	st := c.pass(20 * time.Minute)
	equal(t, "findings", describeFindings(st.Findings), "")
	equal(t, "error", st.Hosts[1].Err, "connection refused")
	equal(t, "jobs", describeJobs(st), "torchrun 0@0 1@1 2@0 3@1")
	equal(t, "memory known", st.Jobs[0].Ranks[2].Bytes.Known(), false)

	c.down[1] = false
	st = c.pass(time.Second)
	equal(t, "memory once it answers", st.Jobs[0].Ranks[2].Bytes.Or(0), 20000*sample.MiB)
	equal(t, "card's history known in between", st.Hosts[1].GPUs[0].History.Of(figure.GPUMemoryUsed).At(start.Add(5*time.Minute)).Known, false)
}

func TestPartThatEndsOnOneHostIsMissing(t *testing.T) {
	c := oneJobOn(2, 2)
	c.pass(time.Minute)
	c.nodes[1].Kill(c.jobs[1].All()...)
	equal(t, "findings", describeFindings(c.pass(time.Minute).Findings), "missing_rank! ranks 2-3 GPUs 0-1")
}

func (c *cluster) restart(host int) {
	launch := sim.Launch{Ranks: 2, Node: host, Nodes: 2, Master: "node0"}
	c.jobs[host].Ranks = c.nodes[host].StartRanks(c.jobs[host].Launcher, launch, 1)
	for gpu, pid := range c.jobs[host].Ranks {
		c.nodes[host].Hold(pid, gpu, 20000)
	}
	c.pass(2 * time.Second)
}

func TestRestartOnSeveralHostsIsOneJob(t *testing.T) {
	c := oneJobOn(2, 2)
	id := c.pass(time.Minute).Jobs[0].ID
	for host, n := range c.nodes {
		n.Kill(c.jobs[host].Ranks...)
	}
	c.pass(2 * time.Second)
	c.restart(1)
	c.restart(0)
	st := c.pass(time.Minute)
	equal(t, "jobs", describeJobs(st), "torchrun 0@0 1@1 2@0 3@1")
	equal(t, "id", st.Jobs[0].ID, id)
	equal(t, "jobs ever", len(st.Jobs), 1)
	equal(t, "findings", describeFindings(st.EveryFinding()), "")
}

func TestErrorOfAReplacedRankDoesNotExplainTheEnd(t *testing.T) {
	c := oneJobOn(2, 2)
	c.pass(time.Minute)
	for host, n := range c.nodes { // the second host is heard from late
		n.Crash(logged(oomLog), c.jobs[host].Ranks...)
		c.pass(time.Second)
		c.restart(host)
	}
	c.pass(time.Minute)
	for host, n := range c.nodes {
		n.Crash(logged(""), c.jobs[host].All()...)
	}
	equal(t, "cause", c.pass(time.Second).Jobs[0].End.Cause, state.UnknownCause)
}

func TestRankThatIsGoneHoldsNothingWhileItsPeersHostIsDown(t *testing.T) {
	c := oneJobOn(2, 2)
	c.pass(time.Second)
	c.down[0] = true
	c.nodes[1].Kill(c.jobs[1].All()...)
	equal(t, "memory known", c.pass(time.Second).Jobs[0].Ranks[2].Bytes.Known(), false)
}

func TestHostsWhoseClocksDifferAndThatReportApart(t *testing.T) {
	c := oneJobOn(2, 2)
	c.nodes[0].Now = c.nodes[0].Now.Add(7 * time.Second)
	c.pass(time.Second)
	c.nodes[1].Hold(c.jobs[1].Ranks[1], 1, 30000)
	for range 35 {
		for _, s := range c.samples() {
			c.tracker.Observe(s)
		}
	}
	equal(t, "findings", describeFindings(c.tracker.State().Findings), "skew! rank 3 GPU 1 10000")
}
