package recording

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// output is what seldom changes in a place that a job prints to. Its lines are never written.
type output struct {
	PIDs   []int  `json:"pids"`
	Source string `json:"source,omitzero"`
	Path   string `json:"path,omitzero"`
}

// progress holds until the next of its output, or until the outputs are listed anew.
type progress struct {
	Counters       numbers `json:"counters"`
	SecondsPerStep float64 `json:"seconds_per_step,omitzero"`
	// Loss is text, since it may be NaN or infinite.
	Loss string `json:"loss,omitzero"`
}

const (
	counterOutput = iota // a position in outputs
	counterMillis
	counterEpoch
	counterEpochs
	counterStep
	counterSteps
	counterStepsAreOfRun
)

// maxSecondsPerStep keeps sums of microseconds from overflowing.
const maxSecondsPerStep = 1e7

func (w *written) addOutputs(l *line, outputs []sample.Output) {
	carriesOn := func(before, now sample.Output) bool {
		return slices.Equal(before.PIDs, now.PIDs) && before.Source == now.Source && before.Path == now.Path &&
			(now.Progress.Known() || !before.Progress.Known())
	}
	if !slices.EqualFunc(w.outputs, outputs, carriesOn) {
		l.Outputs = list.Map(outputs, func(o sample.Output) output { return output{o.PIDs, string(o.Source), o.Path} })
	}
	for position, o := range outputs {
		if p, printed := o.Progress.Get(); printed && (l.Outputs != nil || w.outputs[position].Progress != o.Progress) {
			l.Progress = append(l.Progress, encodeProgress(position, p))
		}
	}
	w.outputs = outputs
}

func encodeProgress(position int, p sample.Progress) progress {
	out := progress{Counters: numbers{
		known(position), opt.Of(p.At.UnixMilli()), wide(p.Epoch), wide(p.Epochs), wide(p.Step), wide(p.Steps), flag(p.StepsAreOfRun),
	}}
	for i, counter := range out.Counters { // one that a row cannot hold would cost the whole line
		out.Counters[i] = size(counter.Pointer())
	}
	out.SecondsPerStep = plausibleRate(p.SecondsPerStep.Or(0)).Or(0)
	if loss, printed := p.Loss.Get(); printed {
		out.Loss = strconv.FormatFloat(loss, 'g', -1, 64)
	}
	return out
}

func plausibleRate(seconds float64) opt.Value[float64] {
	return opt.If(seconds, seconds > 0 && seconds < maxSecondsPerStep)
}

func (l *line) nextOutputs(before []sample.Output) []sample.Output {
	if l.Outputs == nil && l.Progress == nil {
		return before
	}
	var outputs []sample.Output
	if l.Outputs == nil {
		outputs = slices.Clone(before)
	}
	for _, o := range l.Outputs {
		outputs = append(outputs, sample.Output{PIDs: o.PIDs, Source: sample.OutputSource(clean(o.Source)), Path: maskAndClean(o.Path)})
	}
	for _, p := range l.Progress {
		if position := p.Counters.intAt(counterOutput).Or(len(outputs)); position < len(outputs) {
			outputs[position].Progress = opt.Of(p.decoded(*l.UnixMillis))
		}
	}
	return outputs
}

func (p progress) decoded(sampleMillis int64) sample.Progress {
	counter := func(column int) opt.Value[int] {
		value, known := p.Counters.at(column).Get()
		return opt.If(int(value), known && value <= math.MaxInt32)
	}
	loss, err := strconv.ParseFloat(p.Loss, 64)
	return sample.Progress{
		Epoch: counter(counterEpoch), Epochs: counter(counterEpochs), Step: counter(counterStep), Steps: counter(counterSteps),
		StepsAreOfRun: p.Counters.at(counterStepsAreOfRun).Known(), SecondsPerStep: plausibleRate(p.SecondsPerStep),
		Loss: opt.If(loss, err == nil), At: time.UnixMilli(min(p.Counters.at(counterMillis).Or(sampleMillis), latestMillis)),
	}
}

// narrowOutputs returns the outputs of some processes, with the others' pids left out.
func narrowOutputs(outputs []sample.Output, concerns func(pid int) bool) []sample.Output {
	var kept []sample.Output
	for _, o := range outputs {
		o.PIDs = list.Filter(o.PIDs, concerns)
		if len(o.PIDs) > 0 {
			kept = append(kept, o)
		}
	}
	return kept
}

// redactOutputs keeps a path only where one of the shown programs prints.
func redactOutputs(outputs []sample.Output, shown []*sample.Program) []sample.Output {
	outputs = slices.Clone(outputs)
	for i, o := range outputs {
		if !slices.ContainsFunc(shown, func(p *sample.Program) bool { return slices.Contains(o.PIDs, p.PID) }) {
			outputs[i].Path = ""
		}
	}
	return outputs
}
