package humanize

import (
	"math"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// ProgressFacts gives "epoch 19/90", "step 130/5004", "3.02 s/it", "loss 0.676" and "done in ~13 days", or those of
// them that are known.
func ProgressFacts(p state.Progress) []string {
	var facts []string
	if epoch, known := p.Epoch.Get(); known {
		facts = append(facts, "epoch "+outOf(epoch, p.Epochs))
	}
	if step, known := p.Step.Get(); known {
		facts = append(facts, "step "+outOf(step, p.Steps))
	}
	if seconds, known := p.SecondsPerStep.Get(); known {
		facts = append(facts, Rate(seconds))
	}
	if loss, known := p.Loss.Get(); known {
		facts = append(facts, "loss "+threeDigits(loss))
	}
	if left, known := p.Left.Get(); known {
		facts = append(facts, "done in ~"+Span(left))
	}
	return facts
}

// Rate gives "3.02 s/it" or "4.00 it/s", as tqdm does.
func Rate(secondsPerStep float64) string {
	if secondsPerStep >= 1 || secondsPerStep <= 0 {
		return threeDigits(secondsPerStep) + " s/it"
	}
	return threeDigits(1/secondsPerStep) + " it/s"
}

func outOf(count int, total opt.Value[int]) string {
	if !total.Known() {
		return strconv.Itoa(count)
	}
	return strconv.Itoa(count) + "/" + strconv.Itoa(total.Or(0))
}

// threeDigits keeps its width from one value to the next, so that a line does not jitter.
func threeDigits(value float64) string {
	magnitude := math.Floor(math.Log10(math.Abs(value)))
	switch {
	case value == 0:
		return "0"
	case magnitude >= -3 && magnitude < 6:
		return strconv.FormatFloat(value, 'f', max(2-int(magnitude), 0), 64)
	}
	return strconv.FormatFloat(value, 'e', 2, 64)
}

// Position gives "epoch 156, step 42", or as much of that as is known.
func Position(at state.Position) string {
	var parts []string
	if epoch, known := at.Epoch.Get(); known {
		parts = append(parts, "epoch "+strconv.Itoa(epoch))
	}
	if step, known := at.Step.Get(); known {
		parts = append(parts, "step "+strconv.Itoa(step))
	}
	return strings.Join(parts, ", ")
}
