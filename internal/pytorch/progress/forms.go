package progress

import (
	"strings"

	"github.com/ddptop/ddptop/internal/text/lazy"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// kind says what a line tells.
type kind int

const (
	nothing      kind = iota
	stepLine          // a training step
	stepBar           // a bar of training steps
	bareBar           // a bar that does not say what it counts
	epochHeading      // the epoch of the steps that follow
	epochSummary      // an epoch that may be over
	trainerLog        // the epoch and loss of the bare bar beside it
	trainerPlan       // the length of the bare bar to come
)

// reading is what one line tells.
type reading struct {
	sample.Progress
	kind            kind
	tellsLoss       bool // even one that is not a number
	hasUnknownScope bool // the form does not say whether steps start again with each epoch
	isNested        bool
	rest            string // what follows a bar on its line
}

// form is one way to print progress. Its reader sees only lines that hold its hint, in lower case.
// The first reader to claim a line has it, even if it finds no progress there.
type form struct {
	hint string
	read func(line string) (found reading, claimed bool)
}

// forms is every way that is known; docs/progress.md shows a line of each. None is anchored to the start of a line,
// so the prefixes of launchers and loggers do no harm. The home-made spellings take in torchtitan's and FastPitch's.
var forms = []form{
	// tqdm, and so Lightning, the Trainer and earlier ultralytics
	{"|", readTqdm},
	{" [", readTqdm},
	// ultralytics, and Lightning with Rich
	{"g ", pattern(stepBar, ultralyticsLabel+`.*: +\d+% \S+ +(?P<step>\d+)/(?P<steps>\d+)\s`)},
	{"•", pattern(stepBar, `epoch (?P<epoch>\d+)(?:/(?P<epochs>\d+))?\S* +[━╸╺ ]*(?P<step>\d+)/(?P<steps>\d+)?-* +\d+:\d\d`)},
	// Hugging Face's Trainer
	{"{'loss': ", pattern(trainerLog, `\{'loss': .*'epoch': '?(?P<epoch>\d+)(?:\.\d+)?'?[,}]`)},
	{"optimization steps", pattern(trainerPlan, `total optimization steps = (?P<steps>[\d,]+)`)},
	// Megatron
	{"consumed samples", pattern(stepLine,
		`iteration +(?P<run_step>\d+)/ *(?P<steps>\d+) \|(?:.*per iteration \((?:ms\): (?P<ms>[\d.]+)|s\): (?P<seconds>[\d.]+)))?`)},
	// timm
	{"train: ", pattern(stepLine, `train: (?P<epoch>\d+) \[ *(?P<step>\d+)/(?P<steps>\d+) \((?:.* time: (?P<seconds>[\d.]+)s)?`)},
	// mmengine
	{"epoch(train)", pattern(stepLine, `epoch\(train\) +\[(?P<epoch>\d+)\]\[ *(?P<step>\d+)/(?P<steps>\d+)\]`+meterTime)},
	{"iter(train)", pattern(stepLine, `iter\(train\) +\[ *(?P<run_step>\d+)/(?P<steps>\d+)\]`+meterTime)},
	// fairseq
	{"train_inner", pattern(stepLine, `epoch (?P<epoch>\d+): +(?P<step>\d+) / (?P<steps>\d+) (?:.*\bups=(?P<per_second>[\d.]+))?`)},
	// dllogger
	{"dll ", pattern(stepLine, `dll .* - [(\[](?P<epoch>\d+), (?P<step>\d+)[)\]] +(?:train|loss)`)},
	{"dlll ", pattern(stepLine, `"step": \[(?P<epoch>\d+), (?P<step>\d+)\], "data": \{"(?:train|loss)`)},
	// PyTorch's tutorials and examples, torchvision's references and mmcv
	{"] loss: ", pattern(stepLine, `^(?: *\S+: ?)?\[(?P<epoch>\d+), +(?P<step>\d+)\] loss: `)},
	{"| batchsize: ", pattern(epochSummary, `epoch (?P<epoch>\d+) \| batchsize: \d+ \| steps: `)},
	{"", readHomeMade},
}

const (
	ultralyticsLabel = `(?:^|\s)(?P<epoch>\d+)/(?P<epochs>\d+) +[\d.]+g `
	meterTime        = `(?:.* time: (?P<seconds>[\d.]+))?`
)

// mayCount is the quick test that most other lines fail: each form has a digit, and a slash or one of a few words.
func mayCount(line string) bool {
	if !strings.ContainsAny(line, "0123456789") {
		return false
	}
	for _, part := range [...]string{"/", "oss", "och", "tep", "OSS", "OCH"} {
		if strings.Contains(line, part) {
			return true
		}
	}
	return false
}

func parse(line string) reading {
	line = strings.ToLower(line)
	for _, form := range forms {
		if !strings.Contains(line, form.hint) {
			continue
		}
		if found, claimed := form.read(line); claimed {
			return found
		}
	}
	return reading{}
}

// pattern makes a reader of an expression whose groups are named for what they hold.
// The loss, and a rate in it/s or s/it, are found as in any other line.
func pattern(kind kind, expression string) func(string) (reading, bool) {
	compiled := lazy.Regexp(expression)
	return func(line string) (reading, bool) {
		groups := compiled().FindStringSubmatch(line)
		if groups == nil {
			return reading{}, false
		}
		words := scanWords(line)
		found := reading{kind: kind, tellsLoss: words.tellsLoss}
		found.Loss = words.Loss
		found.SecondsPerStep = words.SecondsPerStep
		for i, name := range compiled().SubexpNames() {
			if groups[i] != "" {
				found.set(name, groups[i])
			}
		}
		return found, true
	}
}

func (r *reading) set(name, text string) {
	count, _ := cutCount(text)
	number, _ := cutNumber(text)
	switch name {
	case "epoch":
		r.Epoch = count
	case "epochs":
		r.Epochs = count
	case "step":
		r.Step = count
	case "run_step":
		r.Step = count
		r.StepsAreOfRun = true
	case "steps":
		r.Steps = count
	case "seconds":
		r.SecondsPerStep = positive(number.Or(0))
	case "ms":
		r.SecondsPerStep = positive(number.Or(0) / 1000)
	case "per_second":
		r.SecondsPerStep = inverse(number)
	}
}

func inverse(perSecond opt.Value[float64]) opt.Value[float64] {
	return positive(1 / perSecond.Or(0))
}
