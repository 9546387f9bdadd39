package progress

import (
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
)

var readUltralyticsLabel = pattern(stepBar, ultralyticsLabel)

// tqdmBar is `label: 30%|███   | 18/60 [00:03<00:08, 4.96it/s, loss=0.1]`, or `label: 18it [00:03, 4.96it/s]`.
type tqdmBar struct {
	label        string
	count, total opt.Value[int]
	details      string // between the brackets, less a field that a narrow pane has cut
	rest         string
}

// readTqdm is the form that is printed most, so it does without a regular expression.
func readTqdm(line string) (reading, bool) {
	bar, ok := cutBar(line)
	if !ok {
		// What is left of a bar that is cut short, or that counts bytes, must not be read as another form.
		return reading{}, strings.Contains(line, "%|")
	}
	label := scanWords(bar.label)
	details := scanWords(bar.details)
	found := reading{rest: bar.rest}
	if label.isOtherWork() || strings.Contains(bar.details, "b/s") {
		return found, true
	}
	found.Step = bar.count
	found.Steps = bar.total
	found.SecondsPerStep = barRate(bar.details)
	for _, part := range [...]*words{&details, &label} {
		if part.tellsLoss {
			found.tellsLoss = true
			found.Loss = part.Loss
		}
		if part.Epoch.Known() {
			found.Epoch = part.Epoch
			found.Epochs = part.Epochs
		}
	}
	if strings.Contains(bar.label, "g ") {
		if columns, ok := readUltralyticsLabel(bar.label); ok {
			found.kind = stepBar
			found.Epoch = columns.Epoch
			found.Epochs = columns.Epochs
			return found, true
		}
	}
	switch {
	case countsEpochs(bar, label, found):
		found.kind = epochHeading
		found.Epoch = opt.Of(found.Epoch.Or(bar.count.Or(0)))
		found.Epochs = bar.total
	case found.Epoch.Known():
		found.kind = stepBar
		found.hasUnknownScope = !label.Epoch.Known()
	case found.tellsLoss || label.namesTraining && !label.hasOtherWords:
		found.kind = stepBar
		found.StepsAreOfRun = label.namesSteps
	case !label.hasOtherWords && !details.isOtherWork():
		found.kind = bareBar
	}
	return found, true
}

// countsEpochs is true of `Epochs: 3/10`, and of `Epoch 4/10: 3/10`.
func countsEpochs(bar tqdmBar, label words, found reading) bool {
	epoch, ok := found.Epoch.Get()
	if !ok {
		return label.namesEpochs
	}
	ahead := epoch - bar.count.Or(0)
	return bar.total.Known() && found.Epochs == bar.total && (ahead == 0 || ahead == 1)
}

func cutBar(line string) (tqdmBar, bool) {
	open := indexOfClock(line)
	if open < 0 {
		return tqdmBar{}, false
	}
	var bar tqdmBar
	head := line[:open]
	space := strings.LastIndexAny(head, " |")
	var unit string
	bar.count, unit = cutCount(head[space+1:])
	if total, hasTotal := strings.CutPrefix(unit, "/"); hasTotal {
		bar.total, unit = cutCount(total)
	}
	if !bar.count.Known() || !isBarUnit(unit) {
		return tqdmBar{}, false
	}
	bar.label = strings.TrimRight(head[:space+1], " ")
	if drawn, ok := strings.CutSuffix(bar.label, "|"); ok {
		bar.label = strings.TrimRight(drawn[:max(strings.LastIndexByte(drawn, '|'), 0)], " ")
	}
	if percent, ok := strings.CutSuffix(bar.label, "%"); ok {
		bar.label = strings.TrimRight(percent, "0123456789")
	}
	var isWhole bool
	bar.details, bar.rest, isWhole = strings.Cut(line[open+len(" ["):], "]")
	if !isWhole {
		bar.details = bar.details[:strings.LastIndexByte(bar.details, ',')+1]
	}
	return bar, true
}

func isBarUnit(unit string) bool {
	switch unit {
	case "", "?", "it", "batch", "step":
		return true
	}
	return false
}

// indexOfClock finds the " [" before a bar's time. A logger's `[12:00:03]` is none.
func indexOfClock(line string) int {
	for from := 0; ; {
		found := strings.Index(line[from:], " [")
		if found < 0 {
			return -1
		}
		open := from + found
		from = open + len(" [")
		after := strings.TrimLeft(line[from:], "0123456789:")
		hasClock := strings.Contains(line[from:len(line)-len(after)], ":")
		isCut := strings.TrimSpace(after) == "" && strings.Contains(line[:open], "%|")
		if isCut || hasClock && (strings.HasPrefix(after, "<") || strings.HasPrefix(after, ", ")) {
			return open
		}
	}
}

// barRate reads the field after the times: `4.96it/s`, `1.60s/it` or `?it/s`, whatever the unit is called.
func barRate(details string) opt.Value[float64] {
	_, field, _ := strings.Cut(details, ",")
	field, _, _ = strings.Cut(field, ",")
	number, unit := cutNumber(strings.TrimSpace(field))
	switch {
	case strings.HasPrefix(unit, "s/"):
		return positive(number.Or(0))
	case strings.HasSuffix(unit, "/s"):
		return inverse(number)
	}
	return opt.Value[float64]{}
}
