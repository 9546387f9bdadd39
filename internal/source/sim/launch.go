package sim

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Launch describes a torchrun job, or one node's part of it.
type Launch struct {
	Script      string
	Ranks       int // on this node
	Node, Nodes int
	Master      string
	Port        int
	// Agent gives the launcher's variables, user or command line, where they matter.
	Agent Process
}

// Job is the pids of a launcher and its ranks.
type Job struct {
	Launcher int
	Ranks    []int
}

// All returns every pid, the launcher's last.
func (j Job) All() []int { return append(append([]int{}, j.Ranks...), j.Launcher) }

// Torchrun starts the process tree that torchrun makes.
func (n *Node) Torchrun(l Launch) Job {
	l.Script = cmp.Or(l.Script, "train.py")
	plain := fmt.Sprintf("python3 /opt/conda/bin/torchrun --nnodes=%d --nproc_per_node=%d", max(l.Nodes, 1), l.Ranks)
	l.Agent.Command = cmp.Or(l.Agent.Command, plain) + " " + l.Script
	l.Agent.Name = "pt_elastic"
	job := Job{Launcher: n.Start(n.Shell, l.Agent)}
	job.Ranks = n.StartRanks(job.Launcher, l, 0)
	return job
}

// StartRanks starts one attempt's ranks under an agent.
func (n *Node) StartRanks(agent int, l Launch, attempt int) []int {
	var pids []int
	for local := range l.Ranks {
		pids = append(pids, n.Start(agent, Process{
			Command: "python3 -u " + cmp.Or(l.Script, "train.py"), VarsAccess: l.Agent.VarsAccess, OpensGPU: l.Agent.OpensGPU,
			Vars: sample.Vars{
				"RANK": strconv.Itoa(l.Node*l.Ranks + local), "LOCAL_RANK": strconv.Itoa(local), "GROUP_RANK": strconv.Itoa(l.Node),
				"WORLD_SIZE": strconv.Itoa(l.Ranks * max(l.Nodes, 1)), "LOCAL_WORLD_SIZE": strconv.Itoa(l.Ranks),
				"MASTER_ADDR": cmp.Or(l.Master, "127.0.0.1"), "MASTER_PORT": strconv.Itoa(cmp.Or(l.Port, 29500)),
				"TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_RESTART_COUNT": strconv.Itoa(attempt),
				"TORCHELASTIC_ERROR_FILE": fmt.Sprintf("/tmp/torchelastic/none_%d/attempt_%d/%d/error.json", agent, attempt, local),
			},
		}))
	}
	return pids
}

// Spawn starts the process tree that mp.spawn makes.
func (n *Node) Spawn(parent Process, ranks int) Job {
	job := Job{Launcher: n.Start(n.Shell, parent)}
	n.Start(job.Launcher, Process{Command: "python3 -c from multiprocessing.resource_tracker import main;main(5)"})
	for range ranks {
		job.Ranks = append(job.Ranks, n.Start(job.Launcher, Process{Command: "python3 -c spawn_main() --multiprocessing-fork"}))
	}
	return job
}

// Loaders gives a rank forked DataLoader workers, and returns their pids.
func (n *Node) Loaders(rank, count int) []int {
	var pids []int
	for range count {
		pid := n.Start(rank, Process{Name: "pt_data_worker"})
		worker := n.Process(pid)
		worker.Args = n.Process(rank).Args
		worker.Session = rank
		pids = append(pids, pid)
	}
	return pids
}
