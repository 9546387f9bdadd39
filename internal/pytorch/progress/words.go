package progress

import (
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// role is what a word says of its line.
type role int

const (
	otherWord role = iota
	fillerWord
	epochWord
	stepWord
	runStepWord
	batchWord
	lossWord
	trainLossWord
	trainingWord
	workWord    // work that is not training, or a remark on an earlier step
	settingWord // settings, plans and errors name epochs and steps too
	endWord
)

func roleOf(word string) role {
	switch word {
	case "epoch", "epochs", "ep", "train_epoch", "train/epoch", "current_epoch":
		return epochWord
	case "step", "steps", "iter", "iters", "iteration", "iterations", "it", "itr", "train_step", "train/step":
		return stepWord
	case "global_step", "global_steps", "globalstep", "train/global_step", "num_updates", "current_steps":
		return runStepWord
	case "batch", "batch_idx", "minibatch":
		return batchWord
	case "loss", "total_loss", "avg_loss", "step_loss", "loss_step", "batch_loss", "running_loss", "lm_loss", "loss/total":
		return lossWord
	case "train_loss", "train/loss", "train.loss", "loss/train", "training_loss", "train_loss_step", "train/loss_step",
		"reduced_train_loss", "loss_train", "trainloss":
		return trainLossWord
	case "train", "training", "finetuning", "pretraining", "lr", "train_time", "step_avg", "grad_norm":
		return trainingWord
	case "rank", "default", "gpu", "stdout", "stderr", "info", "global", "progress", "model", "of", "start", "starting", "started":
		return fillerWord
	case "namespace", "config", "args", "arguments", "hparams", "hyperparameters", "batch_size", "seed", "max", "total", "num",
		"every", "per", "warmup", "until", "will", "error", "print", "file":
		return settingWord
	case "done", "finished", "complete", "completed", "took", "end", "ended":
		return endWord
	}
	first := word
	if end := strings.IndexAny(word, "_/."); end >= 0 {
		first = word[:end]
	}
	switch first {
	case "val", "valid", "validate", "validation", "validating", "eval", "evaluate", "evaluation", "evaluating", "dev", "test",
		"testing", "predict", "predicting", "prediction", "inference", "sanity", "sampling", "generating", "download",
		"downloading", "fetching", "loading", "loaded", "preprocessing", "tokenizing", "caching", "scanning", "saving", "saved",
		"checkpoint", "ckpt", "snapshot", "resume", "resuming", "resumed", "restored", "restoring", "skipping", "best", "finding",
		"lowest", "highest", "minimum", "previous", "wandb":
		if !strings.HasSuffix(word, ".py") {
			return workWord
		}
	}
	return otherWord
}

// words is what the words of a line, and the numbers after them, come to.
type words struct {
	sample.Progress
	tellsLoss          bool
	stepIsBatch        bool // which may be the batch's size
	hasFigureAfterStep bool

	namesTraining, namesEpochs, namesSteps bool
	namesSettings, namesEnd                bool
	// Other work is named before the counters or after them. What follows a training loss is only a remark.
	namesWorkFirst, namesWorkLater bool
	hasOtherWords, hasTail         bool // anywhere, and after a counter
	isEpochAssigned                bool // as in `epoch = 3`
}

func (w *words) isOtherWork() bool { return w.namesWorkFirst || w.namesWorkLater }

// scanWords reads a line that is in lower case.
func scanWords(line string) words {
	var w words
	previous := otherWord
	for line != "" {
		switch {
		case isLetter(line[0]):
			var word string
			word, line = cutWord(line)
			role := roleOf(word)
			line = w.takeWord(word, role, previous, line)
			previous = role
		case isDigit(line[0]):
			line = w.takeRate(line)
			previous = otherWord
		default:
			line = line[1:]
		}
	}
	return w
}

// cutWord takes in names such as train/loss and model.py, and leaves the digits of `epoch3` and `rank0`.
func cutWord(text string) (word, rest string) {
	end := 0
	for end < len(text) {
		joins := strings.IndexByte("_/.", text[end]) >= 0 && end+1 < len(text) && isLetter(text[end+1])
		if !isLetter(text[end]) && !joins {
			break
		}
		end++
	}
	return text[:end], text[end:]
}

// takeWord returns the rest of the line, less the word's number.
func (w *words) takeWord(word string, role, previous role, rest string) string {
	hasCounter := w.Epoch.Known() || w.Step.Known()
	switch role {
	case epochWord:
		return w.takeEpoch(word, rest)
	case stepWord, runStepWord, batchWord:
		return w.takeStep(word, role, rest)
	case lossWord, trainLossWord:
		if previous != workWord {
			return w.takeLoss(role == trainLossWord || previous == trainingWord, rest)
		}
	case trainingWord:
		w.namesTraining = true
	case workWord:
		w.namesWorkFirst = w.namesWorkFirst || !hasCounter && !w.tellsLoss
		w.namesWorkLater = w.namesWorkLater || !w.tellsLoss
	case settingWord:
		w.namesSettings = true
		w.namesWorkFirst = w.namesWorkFirst || word == "namespace"
		w.hasOtherWords = true
	case endWord:
		w.namesEnd = true
	case otherWord:
		w.hasOtherWords = true
		w.hasTail = w.hasTail || hasCounter
	case fillerWord:
	}
	return rest
}

func (w *words) takeEpoch(word, text string) string {
	epoch, epochs, rest := cutCounter(text)
	if !epoch.Known() {
		w.namesEpochs = true
		return text
	}
	if word == "epochs" && !epochs.Known() {
		w.namesSettings = true
		return rest
	}
	if w.Epoch.Known() {
		return rest
	}
	w.Epoch = epoch
	w.Epochs = epochs
	w.isEpochAssigned = strings.HasPrefix(strings.TrimLeft(text, " "), "=") || strings.HasPrefix(text, " :") ||
		strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'")
	// As in `Epoch: [3][120/500]`, the step may follow with no word of its own.
	if step, steps, afterStep := cutCounter(strings.TrimLeft(rest, "]),|- \t")); steps.Known() && !w.Step.Known() {
		w.Step = step
		w.Steps = steps
		return afterStep
	}
	return rest
}

func (w *words) takeStep(word string, role role, text string) string {
	step, steps, rest := cutCounter(text)
	if !step.Known() {
		w.namesTraining = w.namesTraining || role != batchWord
		w.namesSteps = w.namesSteps || word == "steps"
		return text
	}
	isPlural := role == stepWord && strings.HasSuffix(word, "s")
	isBetter := !w.Step.Known() || w.stepIsBatch && role != batchWord
	if !isBetter || isPlural && !steps.Known() {
		return rest
	}
	w.Step = step
	w.Steps = steps
	w.StepsAreOfRun = role == runStepWord
	w.hasFigureAfterStep = strings.ContainsAny(rest, "0123456789")
	w.stepIsBatch = role == batchWord && !steps.Known()
	return rest
}

func (w *words) takeLoss(isOfTraining bool, text string) string {
	value := strings.TrimPrefix(strings.TrimLeft(text, separators), "tensor(")
	loss, rest := cutNumber(value)
	word, _ := cutWord(strings.TrimPrefix(value, "-"))
	if w.tellsLoss || !loss.Known() && word != "nan" && word != "inf" && word != "infinity" {
		return text
	}
	w.tellsLoss = true
	w.Loss = loss
	// As in `step 100 val_loss 2.3 train_loss 2.1`.
	w.namesWorkLater = w.namesWorkLater && !isOfTraining
	return rest
}

// takeRate reads a number that follows no word of its own.
func (w *words) takeRate(text string) string {
	number, rest := cutNumber(text)
	unit, afterUnit := cutWord(strings.TrimPrefix(rest, " "))
	// In `it/s 4.9 loss 2.5 s/it 0.2`, the number before a unit is another's.
	if next := strings.TrimLeft(afterUnit, ":= "); unit == "" || next != afterUnit && afterUnit[0] != ' ' {
		return rest
	}
	switch unit {
	case "it/s", "iter/s", "step/s", "steps/s", "steps/sec":
		w.SecondsPerStep = inverse(number)
	case "s/it", "s/iter", "s/step", "s/batch", "sec/step", "sec/batch":
		w.SecondsPerStep = positive(number.Or(0))
	case "ms/it", "ms/iter", "ms/step":
		w.SecondsPerStep = positive(number.Or(0) / 1000)
	default:
		return rest
	}
	return afterUnit
}

// separators stand between a word and its number.
const separators = " \t:=\"'[(#"

// cutCounter reads `3`, `: [3/10`, ` 3 of 10` or `": 1.2`, whose fraction it drops.
func cutCounter(text string) (count, total opt.Value[int], rest string) {
	count, rest = cutCount(strings.TrimLeft(text, separators))
	if fraction, ok := strings.CutPrefix(rest, "."); ok {
		rest = fraction[countDigits(fraction):]
	}
	// With a unit it is a time or a size, as in `step 120ms`.
	if !count.Known() || rest != "" && (isLetter(rest[0]) || rest[0] == '%') {
		return opt.Value[int]{}, opt.Value[int]{}, text
	}
	after := strings.TrimLeft(rest, " ]")
	for _, divider := range [...]string{"/", "of "} {
		if spelt, ok := strings.CutPrefix(after, divider); ok {
			total, afterTotal := cutCount(strings.TrimLeft(spelt, " ["))
			if total.Or(-1) >= count.Or(0) && !strings.HasPrefix(afterTotal, "/") {
				return count, total, afterTotal
			}
		}
	}
	return count, total, rest
}

// readHomeMade reads `epoch 3/10 step 120 loss 2.5` in its usual spellings. One counter alone proves little.
func readHomeMade(line string) (reading, bool) {
	w := scanWords(line)
	found := reading{Progress: w.Progress, tellsLoss: w.tellsLoss, hasUnknownScope: !w.StepsAreOfRun}
	isStage := w.hasTail && !w.hasFigureAfterStep // as in `Step 2/5: train the tokenizer`
	isSure := w.tellsLoss || w.Steps.Known() && (w.Epoch.Known() || w.namesTraining && !isStage)
	switch {
	case w.isOtherWork(), w.namesSettings && !isSure:
	case w.Step.Known():
		if isSure || w.Epoch.Known() && !w.stepIsBatch {
			found.kind = stepLine
		}
	case !w.Epoch.Known():
	case w.tellsLoss, w.namesEnd:
		found.kind = epochSummary
	case w.Epochs.Known(), !w.hasTail && !w.isEpochAssigned:
		found.kind = epochHeading
	}
	return found, true
}
