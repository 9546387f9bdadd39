package demo

import (
	"fmt"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// Cluster is one job on many hosts of 8 GPUs. One rank is heavy, one grows, and the last host stops answering.
func Cluster(hosts int) Scene {
	about := fmt.Sprintf("one job on %d hosts: which rank is the odd one out?", hosts)
	return Scene{"cluster", about, 44 * time.Minute, func(s *stage) func(time.Duration) {
		const perHost = 8
		jobs := make([]sim.Job, hosts)
		for i := range jobs {
			jobs[i] = s.node(fmt.Sprintf("node%02d", i+1), perHost, sim.H100()).Torchrun(sim.Launch{
				Script: "pretrain.py --config conf/70b.yaml", Ranks: perHost, Node: i, Nodes: hosts, Master: "node01",
				Agent: sim.Process{Vars: sample.Vars{"SLURM_JOB_ID": "812"}},
			})
		}
		heavy := hosts * perHost * 3 / 10
		growing := hosts * perHost * 7 / 10
		return func(age time.Duration) {
			for i, job := range jobs {
				for local, pid := range job.Ranks {
					rank := i*perHost + local
					mib := warmed(age, 46000+rank*977%3100) + stairs(age, map[int]int{8 + rank*7%30: 600})
					switch rank {
					case heavy:
						mib += stairs(age, map[int]int{6: 11500})
					case growing:
						mib += min(int(max(age-12*time.Minute, 0).Minutes()*300), 29000)
					}
					s.train(s.nodes[i], pid, local, mib)
				}
			}
			s.print(s.nodes[0], jobs[0], usualCourse(400, 160), age)
			if age > 42*time.Minute {
				s.down = s.nodes[hosts-1]
			}
		}
	}}
}
