// Package joblog finds, in the tail of a job's output, why it ended.
//
// Excerpt reduces the output to what a recording may keep, and Judge reads that. An excerpt's lines are:
//
//   - an error, or a launcher's word on one;
//   - before an exception, the "File" lines that place it, headed by "Traceback" unless it is chained to the last;
//   - an empty string for a line that shows training going on. In older recordings it stands for any ordinary line;
//   - "... 12" for twelve other ordinary lines. One that says that training is complete counts as several.
package joblog

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	maxLines = 200
	// Where one failure has more than maxLines, its first errors are kept, and this many for the launcher's report.
	reportLines  = 40
	maxLineBytes = 600
	// PyTorch's out-of-memory message lists every process on the card before its own figures.
	maxOOMLineBytes = 1600

	tracebackMark = "Traceback"
	otherMark     = "... "
	controlC      = "^C"
)

var (
	escape     = anyOf(`\x1b\[[0-9;?]*[A-Za-z]`)
	barCounter = anyOf(`%\|[^|]*\| *(\d+/\d+)`)
	training   = anyOf(`(?i)(?:\b|_)(?:epoch|step|it|iter|iteration|batch|update)s?['"]?[ :=#\[(]{0,4}\d`, `it/s|s/it`, `^\W*\d+/\d+\b`,
		`\[ *\d+/ *\d+`, `^\{'loss'`, `^DLLL? `, `(?i)^loss[ :=]+\d`)
	frameLine = beginsWith(`\s*File "([^"]+)", line (\d{1,9})(?:, in ([\w<>.]+))?`, `│ (\S+\.py):(\d{1,9}) in ([\w<>.]+)`) // Python's, and Rich's
	// Some logger's words may stand before the exception that ends a traceback.
	innerException = anyOf(`[\w.]*[a-z](?:Error|Exception): `)
	// torchrun's report indents its lists, and the tracebacks that it quotes. Source lines are indented further.
	indentedClue = beginsWith(`\s*what\(\): `, ` {1,2}(?:rank|exitcode) +: -?\d+ `, ` {1,2}[\w.]+(?:Error|Exception): `)
	// Python goes on after the traceback that follows these.
	harmless = beginsWith(`Exception (?:ignored|in thread)`, `Error in atexit`, `--- Logging error`)
	// multiprocessing prints a traceback from here where it cannot tidy up, and the exit status stays 0.
	tidying = anyOf(`multiprocessing/(?:util\.py", line \d+, in _run_finalizers|resource_tracker\.py", line \d+, in main)`)
	// A figure such as "MeanAbsoluteError: 0.12" has an exception's shape.
	metric     = anyOf(`^\w*Error: +-?\d*\.\d+(?:e-?\d+)?%?(?:$|[ ,;|\t]+(?:[(±]|[\w -]+[:=] *-?\d))`)
	completion = anyOf(`(?i)\b(?:training (?:is |has )?(?:complete|completed|finished|done)|finished training)\b`, `Trainer\.fit. stopped: `)
	failure    = anyOf(`(?i)error|fail|exit|code|status`)
	chains     = beginsWith(`During handling of`, `The above exception`, `Original Traceback`)
	newRun     = anyOf(`^(?:\S.{0,120}[$#]|[$❯]) +(?:\w+=\S* +)*(?:(?:nohup|time|uv run|ddptop run --) +)*(?:(?:\S*/)?`+trainer+`|(?:ba)?sh |\./\S+\.(?:sh|py))`,
		`Setting OMP_NUM_THREADS environment variable for each`, `\[runner\.py:\d+:main\] cmd = `, `values were not passed to .accelerate launch`,
		`^GPU available: `)
	// What a dying job prints around its errors. It is no sign of life.
	errorNoise = anyOf(`^[-=*]{5}`, `^Failures:`, `^\[?[WEIF]\d{0,4} `, `^frame #`, `^Exception `, `^terminate called`, `FAILED$`, `[Ww]arn`, `WARN`,
		`NCCL INFO`, `^wandb:`, `^srun:`, `^slurmstepd`, `^CUDA kernel errors`, `^For debugging`, `^Compile with`, `^Search for`,
		`Killing subprocess`, `^\[\S+:\d+\] `)
)

// Excerpt reduces the tail of a job's output to the errors of its last run, masked. What else it printed is only counted.
func Excerpt(tail string) []string {
	r := reader{writers: map[string]writer{}, bars: map[string]bool{}, waiting: map[int]bool{}}
	// A progress bar redraws itself after a carriage return, and each redraw is a sign of life.
	for line := range strings.FieldsFuncSeq(tail, func(r rune) bool { return r == '\n' || r == '\r' }) {
		for part := range writersParts(line) {
			r.read(part)
		}
	}
	return list.Map(r.bounded(), mask)
}

// MayTellOfEnd reports whether a line may belong to an error, or to a launcher's word on one. It is far quicker than Excerpt.
func MayTellOfEnd(line string) bool {
	if !mayBeginError(line) {
		return false
	}
	for part := range writersParts(line) {
		_, bare := cutPrefix(part)
		if k, _ := classify(strings.TrimSpace(bare), false); k != nothing || hasErrorWord(part) {
			return true
		}
	}
	return false
}

// writersParts gives what each writer put on a line, without colours.
func writersParts(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		rest := line
		if strings.Contains(rest, "\x1b") {
			rest = escape().ReplaceAllString(rest, "")
		}
		for rest != "" {
			at := firstWritersEnd(rest)
			if !yield(rest[:at]) {
				return
			}
			rest = rest[at:]
		}
	}
}

// firstWritersEnd returns where another writer cut in, on a line that had no newline yet.
func firstWritersEnd(line string) int {
	if strings.HasPrefix(line, controlC) {
		return len(controlC)
	}
	end := len(line)
	if at := strings.Index(line, controlC); at > 0 && training.matches(line[:at]) {
		end = at
	}
	if at := strings.Index(line[:end], "[rank"); at > 0 && torchTag.matches(line[at:end]) && !exceptionLine.matches(line[:at]) {
		end = at
	}
	if at := max(strings.Index(line[:end], "it/s"), strings.Index(line[:end], "s/it")); at >= 0 {
		if bracket := strings.IndexByte(line[at:end], ']'); bracket >= 0 { // of a progress bar
			end = at + bracket + 1
		}
	}
	return end
}

// reader holds what Excerpt knows between lines.
type reader struct {
	kept    []string
	writers map[string]writer // by their rank's tag; ranks' tracebacks interleave
	waiting map[int]bool      // ranks whose timeout is kept; each repeats it many times
	// groupAt is where in kept the latest errors begin, with no training between them.
	groupAt int

	// Since the last error:
	progress, others int
	othersAt         int             // where in kept they are counted
	bars             map[string]bool // counters; a bar that closes draws its last one again
}

func (r *reader) read(line string) {
	if len(r.kept) == 0 && len(r.writers) == 0 && !mayBeginError(line) {
		return
	}
	head, bare := cutPrefix(line)
	bare = strings.TrimRight(bare, " ")
	if bare == "" {
		return
	}
	isJoined := r.unwrap(bare)
	if isJoined {
		return
	}
	tag := torchTag.capture(head)
	w := r.writers[tag]
	r.readOf(&w, head, bare)
	r.writers[tag] = w
	if !w.open && !w.harmless && !w.wasHarmless {
		delete(r.writers, tag)
	}
}

// unwrap joins the line to an out-of-memory message just before it, if it is more of that.
func (r *reader) unwrap(bare string) bool {
	last := len(r.kept) - 1
	if last < 0 || len(r.kept[last]) > maxOOMLineBytes {
		return false
	}
	joined, continues := continueOOM(r.kept[last], bare)
	if continues {
		r.kept[last] = joined
	}
	return continues
}

func (r *reader) readOf(w *writer, head, bare string) {
	isTaken := w.follow(bare)
	if isTaken {
		maybeSource := w.open && (strings.HasPrefix(bare, "   ") || strings.Contains(bare, `File "`))
		if len(r.kept) > 0 && !maybeSource && training.matches(bare) { // bars and Megatron's lines begin with a space
			r.readOrdinary(bare)
		}
		return
	}
	raised := exceptionLine.matches(strings.TrimLeft(bare, " ")) || w.inFrames && anyException.matches(bare) && !training.matches(bare)
	if raised && !w.inFrames && metric.matches(bare) {
		r.readOrdinary(bare)
		return
	}
	w.inFrames = false
	if w.open && !raised {
		if at := innerException().FindStringIndex(bare); at != nil {
			bare = bare[at[0]:]
			raised = true
		}
	}
	isTagged := strings.Contains(head, "[rank")
	k := exception // Judge tells exceptions apart
	if !raised {
		k, _ = classify(strings.TrimLeft(bare, " "), false)
	}
	if k == nothing && isTagged && !errorNoise.matches(bare) && saysGPUFull.matches(bare) { // further down a message
		k = gpuFull
	}
	switch {
	case raised && w.harmless:
		*w = writer{wasHarmless: true}
	case raised:
		r.keep(append(w.placing(), head+bare)...)
		*w = writer{}
	case k == timedOut:
		r.keepTimeout(head + bare)
	case k != nothing:
		r.keep(head + bare)
	case !isTagged:
		w.interrupt()
		r.readOrdinary(bare)
	}
}

// keepTimeout keeps only a rank's first.
func (r *reader) keepTimeout(line string) {
	if rank, known := rankOf(line).Get(); known {
		if r.waiting[rank] {
			return
		}
		r.waiting[rank] = true
	}
	r.keep(line)
}

func (r *reader) keep(lines ...string) {
	if r.progress >= survivalSteps {
		r.groupAt = len(r.kept)
	}
	r.kept = append(r.kept, lines...)
	r.progress = 0
	r.others = 0
	clear(r.bars)
}

func (r *reader) readOrdinary(bare string) {
	if len(r.kept) == 0 {
		return
	}
	counter := barCounter.capture(bare)
	switch {
	case newRun.matches(bare):
		r.forget()
	case r.bars[counter] || errorNoise.matches(bare) && !strings.Contains(bare, "loss"):
	case counter != "" || training.matches(bare):
		r.bars[counter] = counter != ""
		r.kept = append(r.kept, "")
		r.progress++
		if r.progress >= survivalSteps {
			clear(r.waiting)
		}
	default:
		if r.others == 0 {
			r.othersAt = len(r.kept)
			r.kept = append(r.kept, "")
		}
		r.others++
		if completion.matches(bare) && !failure.matches(bare) {
			r.others = max(r.others, maxLinesAfterCaught)
		}
		r.kept[r.othersAt] = otherMark + strconv.Itoa(r.others)
	}
	if r.progress >= maxPeerSteps || r.others >= maxLinesAfterFatal {
		r.forget()
	}
}

// forget drops errors that cannot be why the output ends.
func (r *reader) forget() {
	r.kept = nil
	r.groupAt = 0
	r.progress = 0
	clear(r.waiting)
}

func (r *reader) bounded() []string {
	group := r.kept[r.groupAt:]
	if len(group) > maxLines {
		return slices.Concat(group[:maxLines-reportLines], group[len(group)-reportLines:])
	}
	return r.kept[max(len(r.kept)-maxLines, 0):]
}

// mask cuts a long line in its middle, since launchers put the status after the whole command.
func mask(line string) string {
	line = sanitize.Line(line)
	limit := maxLineBytes
	if strings.Contains(line, "Tried to allocate") {
		limit = maxOOMLineBytes
	}
	if len(line) <= limit {
		return line
	}
	end := strings.ToValidUTF8(line[len(line)-limit/3:], "")
	return sanitize.Clip(line, limit-len(end)) + end
}
