package demo

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

const (
	project = "/srv/project/"
	python  = "/opt/conda/lib/python3.12/"
	torch   = python + "site-packages/torch/"

	usualReadPeriod = 500 * time.Millisecond
	// startReadPeriod is for a rank that is starting, which may open a context at any moment.
	startReadPeriod = 200 * time.Millisecond
)

// spell is a part of each step that a rank spends at one stack.
type spell struct {
	percent int
	stack   *sample.Stack
	// worker is where its loader's workers are meanwhile, if it waits for them.
	worker *sample.Stack
}

// routine is how a rank spends a step. The last spell takes what the others leave.
type routine []spell

func standingAt(stack *sample.Stack) routine { return routine{{stack: stack}} }

// spellAt goes round the step in strides that share no factor with 100, so that any minute has the true shares.
func (r routine) spellAt(read int) spell {
	const stride = 37
	left := read % 100 * stride % 100
	for _, one := range r {
		left -= one.percent
		if left < 0 {
			return one
		}
	}
	return r[len(r)-1]
}

// script has the stacks of a training script.
type script struct {
	main                                  *sample.Stack
	file                                  string
	loader, forward, backward, step, item *sample.Stack
}

func newScript(name string) script {
	c := script{file: project + name, main: sim.Call(nil, project+name, 212, "<module>")}
	c.loader = sim.Call(sim.Call(c.line(88), torch+"utils/data/dataloader.py", 1251, "_try_get_data"), python+"queue.py", 180, "get")
	c.forward = c.inModel(41, "forward")
	c.backward = sim.Call(c.line(129), torch+"autograd/graph.py", 824, "_engine_run_backward")
	c.step = sim.Call(c.line(130), torch+"optim/adam.py", 246, "step")
	c.item = c.line(131)
	return c
}

func (c script) line(number int) *sample.Stack { return sim.Call(c.main, c.file, number, "train") }

func (c script) inModel(line int, function string) *sample.Stack {
	return sim.Call(sim.Call(c.line(128), torch+"nn/modules/module.py", 1762, "_call_impl"), project+"model.py", line, function)
}

func (c script) inWorker(line int, function string) *sample.Stack {
	loop := sim.Call(c.line(88), torch+"utils/data/_utils/worker.py", 349, "_worker_loop")
	return sim.Call(sim.Call(loop, torch+"utils/data/_utils/fetch.py", 52, "fetch"), project+"dataset.py", line, function)
}

// training is a sound step. As under NCCL, the rank waits out the rest at its loss.item().
func (c script) training() routine {
	return routine{{percent: 14, stack: c.forward}, {percent: 23, stack: c.backward}, {percent: 6, stack: c.step}, {stack: c.item}}
}

// read gives the stacks of some ranks since the last look.
func (s *stage) read(n *sim.Node, r routine, period time.Duration, pids ...int) {
	const maxSpan = 20 * time.Second // the demo may have been suspended for long
	age := n.Now.Sub(s.began)
	first := int(max(age-min(s.sinceLook, maxSpan), 0)/period) + 1
	for read := first; read <= int(age/period); read++ {
		at := s.began.Add(time.Duration(read) * period)
		for _, pid := range pids {
			one := r.spellAt(read + pid*11)
			n.ReadStack(pid, at, one.stack)
			if one.worker != nil {
				readWorkers(n, pid, at, one.worker)
			}
		}
	}
}

func readWorkers(n *sim.Node, rank int, at time.Time, stack *sample.Stack) {
	for i := range n.Processes {
		if n.Processes[i].Parent == rank {
			n.ReadStack(n.Processes[i].PID, at, stack)
		}
	}
}

// readLately is read for ranks whose stacks matter only shortly before the opening. Earlier ones would cost time,
// and mostly leave no trace.
func (s *stage) readLately(n *sim.Node, r routine, pids ...int) {
	if n.Now.Sub(s.began) >= s.history-2*time.Minute {
		s.read(n, r, usualReadPeriod, pids...)
	}
}
