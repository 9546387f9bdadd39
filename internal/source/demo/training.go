package demo

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
	"github.com/ddptop/ddptop/internal/source/sim"
)

// course is the plan of a run. Each epoch has its steps, and then a spell of validation.
type course struct {
	epochs, steps int
	epoch         time.Duration
	log           string
	// slowFromStep, if set, is where steps begin to take twice as long.
	slowFromStep int
}

// usualEpoch is that of any job whose story does not turn on its epochs.
const usualEpoch = 13 * time.Minute

func usualCourse(epochs, steps int) course {
	return course{epochs: epochs, steps: steps, epoch: usualEpoch, log: "train.log"}
}

// trainingTime is the part of an epoch that goes before its validation.
func trainingTime(epoch time.Duration) time.Duration { return epoch * 11 / 13 }

func (c course) stepTime() time.Duration { return trainingTime(c.epoch) / time.Duration(c.steps) }

// stepsDone counts through all epochs. It is at least 1.
func (c course) stepsDone(age time.Duration) int {
	return int(age/c.epoch)*c.steps + min(int(age%c.epoch/c.stepTime())+1, c.steps)
}

// ageAt is when a step is under way. Epochs and steps count from 1.
func (c course) ageAt(epoch, step int) time.Duration {
	return time.Duration(epoch-1)*c.epoch + time.Duration(step-1)*c.stepTime()
}

// progressAt depends on the step alone, so that a line reads the same at every look.
func (c course) progressAt(stepsDone int) sample.Progress {
	epochsDone := float64(stepsDone) / float64(c.steps)
	wobble := math.Sin(float64(stepsDone)*12.9898)/2 + math.Sin(epochsDone*17)/2
	loss := (0.4 + 4.1/math.Sqrt(1+3*epochsDone)) * (1 + wobble/60)
	seconds := c.stepTime().Seconds() * (1 + wobble/50)
	if c.slowFromStep > 0 && stepsDone > c.slowFromStep {
		seconds *= 2
	}
	return sample.Progress{
		Epoch: opt.Of((stepsDone-1)/c.steps + 1), Epochs: opt.Of(c.epochs),
		Step: opt.Of((stepsDone-1)%c.steps + 1), Steps: opt.Of(c.steps),
		SecondsPerStep: opt.Of(math.Round(seconds*1000) / 1000), Loss: opt.Of(math.Round(loss*1000) / 1000),
	}
}

func (c course) tail(stepsDone int) []string {
	const stepsKept = 80
	var lines []string
	for done := max(stepsDone-stepsKept, 0) + 1; done <= stepsDone; done++ {
		p := c.progressAt(done)
		epoch, step, loss := p.Epoch.Or(0), p.Step.Or(0), p.Loss.Or(0)
		if step == 1 && epoch > 1 {
			lines = append(lines, fmt.Sprintf("validation: loss %.3f, saved checkpoints/%d.pt", loss*1.06, epoch-1))
		}
		lines = append(lines, fmt.Sprintf("epoch %d/%d | step %d/%d | loss %.3f | %.3f s/it", epoch, c.epochs, step, c.steps, loss, p.SecondsPerStep.Or(0)))
	}
	return lines
}

// print has a job print what it would have by that age.
func (s *stage) print(n *sim.Node, job sim.Job, c course, age time.Duration) {
	if len(job.Ranks) == 0 {
		return
	}
	done := c.stepsDone(age)
	var tail []string
	if !s.unwatched {
		tail = c.tail(done)
	}
	c.write(n, job, done, tail)
}

func (c course) write(n *sim.Node, job sim.Job, stepsDone int, tail []string) {
	pids := slices.DeleteFunc(job.All(), func(pid int) bool { return n.Process(pid) == nil })
	n.Print(pids, opt.Of(c.progressAt(stepsDone)), tail...).Path = project + c.log
}

// end ends a job's output with its last words, and returns what the real reader keeps of that.
func (c course) end(n *sim.Node, job sim.Job, stepsDone int, lastWords []string) sample.Exit {
	tail := append(c.tail(stepsDone), lastWords...)
	c.write(n, job, stepsDone, tail)
	return sample.Exit{LogRead: true, Log: joblog.Excerpt(strings.Join(tail, "\n") + "\n")}
}

// interrupt is Ctrl-C.
func (c course) interrupt(n *sim.Node, job sim.Job, age time.Duration) {
	n.Crash(c.end(n, job, c.stepsDone(age), []string{
		"Traceback (most recent call last):",
		`  File "/srv/project/train.py", line 131, in train`,
		"    loss.backward()",
		"KeyboardInterrupt",
	}), job.All()...)
}

// shortage is a request that a rank's card could not meet. The rank is on the GPU of its number.
type shortage struct {
	rank, requestedMiB, unallocatedMiB int
}

// runOutOfMemory has one rank raise PyTorch's error, and the launcher end the others.
func (c course) runOutOfMemory(n *sim.Node, job sim.Job, stepsDone int, short shortage) {
	const sigterm = 15
	exit := c.end(n, job, stepsDone, short.traceback(n))
	for _, pid := range job.All() {
		exit.Status = opt.Of(sample.ExitStatus{Signal: sigterm})
		if pid == job.Ranks[short.rank] || pid == job.Launcher {
			exit.Status = opt.Of(sample.ExitStatus{Code: 1})
		}
		n.Crash(exit, pid)
	}
}

func (short shortage) traceback(n *sim.Node) []string {
	held := int(n.GPUs[short.rank].Rows[0].Bytes.Or(0) / sample.MiB)
	capacity := n.UsableMiB()
	message := fmt.Sprintf("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate %s. "+
		"GPU %d has a total capacity of %s of which %s is free. Including non-PyTorch memory, this process has %s memory in use. "+
		"Of the allocated memory %s is allocated by PyTorch, and %s is reserved by PyTorch but unallocated. "+
		"If reserved but unallocated memory is large try setting PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation.  "+
		"See documentation for Memory Management  (https://pytorch.org/docs/stable/notes/cuda.html#environment-variables)",
		torchSize(short.requestedMiB), short.rank, torchSize(capacity), torchSize(capacity-held), torchSize(held),
		torchSize(held-contextMiB-short.unallocatedMiB), torchSize(short.unallocatedMiB))
	lines := []string{
		"Traceback (most recent call last):",
		`  File "/srv/project/train.py", line 212, in <module>`,
		"    train(args)",
		`  File "/srv/project/train.py", line 128, in train`,
		"    output = model(batch)",
		`  File "` + torch + `nn/modules/module.py", line 1762, in _call_impl`,
		"    return forward_call(*args, **kwargs)",
		`  File "/srv/project/model.py", line 41, in forward`,
		"    weights = F.softmax(scores, dim=-1)",
		`  File "` + torch + `nn/functional.py", line 2140, in softmax`,
		"    ret = input.softmax(dim)",
		message,
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("[rank%d]: %s", short.rank, line)
	}
	return lines
}

// torchSize spells a size as PyTorch's allocator does.
func torchSize(mib int) string {
	if mib <= 1024 {
		return fmt.Sprintf("%d.00 MiB", mib)
	}
	return fmt.Sprintf("%.2f GiB", float64(mib)/1024)
}
