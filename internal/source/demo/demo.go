// Package demo plays simulated nodes. A scene supplies only Samples: every finding in it comes from the
// real detectors.
package demo

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// Scene is one story.
type Scene struct {
	Name  string
	About string
	// history is how far into the story it opens.
	history time.Duration
	stage   func(s *stage) (play func(age time.Duration))
}

// Find returns the scene of that name, or the first for "".
func Find(name string) (Scene, error) {
	var names []string
	for _, scene := range Scenes() {
		if name == scene.Name || name == "" {
			return scene, nil
		}
		names = append(names, scene.Name)
	}
	return Scene{}, fmt.Errorf("no scene %q; there are %s", name, strings.Join(names, ", "))
}

// Show is a scene being played.
type Show struct {
	stage
	opened time.Time
	play   func(age time.Duration)
}

type stage struct {
	began time.Time
	// history is the age at the opening, and sinceLook the time since the previous look.
	history, sinceLook time.Duration
	nodes              []*sim.Node
	down               *sim.Node
	noise              *rand.Rand
	done               map[string]bool
	// busy holds the processes that computed at the last look.
	busy map[*sample.Program]bool
	// epoch is how often the jobs validate.
	epoch time.Duration
	// unwatched is true before the opening, when nobody can read what a living job prints.
	unwatched bool
	// workerCPUPercent is about what each loader worker of a busy rank takes.
	workerCPUPercent int
}

// Open prepares the scene so that its history ends at now.
func (scene Scene) Open(now time.Time) *Show {
	show := &Show{opened: now, stage: stage{
		began: now.Add(-scene.history), noise: rand.New(rand.NewPCG(1, 2)), done: map[string]bool{}, busy: map[*sample.Program]bool{},
		epoch: usualEpoch, history: scene.history, workerCPUPercent: 31,
	}}
	show.play = scene.stage(&show.stage)
	return show
}

// History plays everything before the opening.
func (s *Show) History(observe func(...sample.Sample)) {
	const maxSamples = 4000
	step := s.opened.Sub(s.began) * time.Duration(len(s.nodes)) / maxSamples
	step = min(max(step, 2*time.Second), 20*time.Second)
	for at := s.began; at.Before(s.opened); at = at.Add(step) {
		s.unwatched = at.Add(step).Before(s.opened)
		observe(s.Look(at)...)
	}
}

// Look returns each node's Sample. Times must not go back.
func (s *Show) Look(now time.Time) []sample.Sample {
	s.sinceLook = now.Sub(s.nodes[0].Now)
	for _, n := range s.nodes {
		s.useHost(n, s.sinceLook)
		n.Now = now
	}
	s.play(now.Sub(s.began))
	samples := make([]sample.Sample, len(s.nodes))
	for i, n := range s.nodes {
		samples[i] = n.Sample()
		if n == s.down {
			samples[i] = sample.Sample{Time: now, Host: sample.Host{Name: n.Host.Name}, Err: "it has stopped answering"}
		}
	}
	return samples
}

func (s *stage) node(name string, gpus int, card sim.Card) *sim.Node {
	n := sim.NewNode(name, s.began, gpus, card)
	n.Link()
	ram := int64(gpus) * int64(card.TotalMiB) * 3 * sample.MiB
	n.Load = sample.Load{CPUPercent: opt.Of(41), RAMUsedBytes: opt.Of(ram / 9), RAMTotalBytes: opt.Of(ram)}
	n.Process(n.Shell).Folder = "/srv/project"
	n.Host.ViewerUID = n.Process(n.Shell).UID
	s.nodes = append(s.nodes, n)
	return n
}

// once lets an event happen the first time that it is due.
func (s *stage) once(name string, due bool, event func()) {
	if due && !s.done[name] {
		s.done[name] = true
		event()
	}
}

// train has a rank hold memory and keep its GPU busy, but for a lighter spell of validation now and then.
func (s *stage) train(n *sim.Node, pid, gpu, mib int) {
	util := 93 + gpu%3 + s.noise.IntN(5)
	if n.Now.Sub(n.Process(pid).Started)%s.epoch > trainingTime(s.epoch) {
		util -= 32
	}
	s.compute(n, pid, gpu, mib, util)
	g := &n.GPUs[gpu]
	before := g.TemperatureC.Or(0)
	n.Work(gpu, util, g.PowerCapMilliW.Or(0)/1000*(util-10+s.noise.IntN(3))/100)
	// A card takes time to warm and to cool, and some get less air than others.
	g.TemperatureC = opt.Of(before + (g.TemperatureC.Or(0)+gpu%3-before)/3)
}

// compute sets what a process takes of its GPU and of its host, and leaves the card's own load alone.
func (s *stage) compute(n *sim.Node, pid, gpu, mib, utilPercent int) {
	n.Hold(pid, gpu, mib).SMPercent = opt.Of(utilPercent)
	p := n.Process(pid)
	s.busy[p.Program] = utilPercent > 0
	n.Reside(pid, 1900+mib/9+pid%7*40)
}

// useHost gives a core to each process that computes, and part of one and some RAM to each of its workers.
func (s *stage) useHost(n *sim.Node, elapsed time.Duration) {
	for i := range n.Processes {
		p := &n.Processes[i]
		parent := n.Process(p.Parent)
		percent := 0
		switch {
		case s.busy[p.Program]:
			percent = 99 + p.PID%5
		case parent != nil && s.busy[parent.Program]:
			percent = s.workerCPUPercent + p.PID%9
			n.Reside(p.PID, 880)
		}
		p.Usage.CPUMillis += elapsed.Milliseconds() * int64(percent) / 100
	}
}

// vacate forgets the ranks of a node's only job, which has ended, and lets the cards rest.
func vacate(n *sim.Node, job *sim.Job) {
	job.Ranks = nil
	for gpu := range n.GPUs {
		n.Work(gpu, 0, n.GPUs[gpu].PowerCapMilliW.Or(0)/10000)
	}
}

// warmed climbs to a size in the steps that real jobs take: the model, the first batches, the optimiser.
func warmed(age time.Duration, mib int) int {
	switch {
	case age < 35*time.Second:
		return mib * 22 / 100
	case age < 150*time.Second:
		return mib * 61 / 100
	case age < 320*time.Second:
		return mib * 90 / 100
	}
	return mib
}

// stairs adds each step's MiB once its minute has come.
func stairs(age time.Duration, mibAtMinute map[int]int) (mib int) {
	for minute, step := range mibAtMinute {
		if age >= time.Duration(minute)*time.Minute {
			mib += step
		}
	}
	return mib
}
