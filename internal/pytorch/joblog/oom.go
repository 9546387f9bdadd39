package joblog

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	// Shares of the card, which unused or others' memory must pass to be the reason.
	fragmentedShare = 0.1
	othersShare     = 0.03
	// contextBytes is taken as the process's own, where the message does not say what it holds outside PyTorch.
	contextBytes = 1536 * sample.MiB

	size = `(\d{1,6}(?:\.\d+)? (?:bytes|[KMG]iB))`
)

// The first spelling of each is that of PyTorch 2.1 and later.
var (
	requestedSize = anyOf(`Tried to allocate ` + size)
	totalSize     = anyOf(`total capaci?ty of `+size, size+` total capacity`)
	freeSize      = anyOf(size+` is free`, size+` free`)
	allocatedSize = anyOf(size+` is allocated by PyTorch`, size+` already allocated`)
	unusedSize    = anyOf(size+` is reserved by PyTorch but unallocated`, size+` cached`)
	reservedSize  = anyOf(size + ` reserved in total`)
	ownSize       = anyOf(`this process has ` + size)
	holderSize    = anyOf(`Process (\d{1,9}) has ` + size)
)

// Of a message that an editor or a logger has wrapped:
var (
	lastFigure = anyOf(`but unallocated`, `reserved in total`, `cached\)`)
	// The message has no other words before its last figure.
	oomWords = anyOf(`^(?:[\d\s.,;()]|[KMG]iB|bytes|GPU|PyTorch|CUDA|Graphs|e\.g|[Pp]rocess|[Oo]f|Tried|to|allocated?|has|a|total|capaci?ty|which|is|` +
		`free|Including|non-|this|memory|in|use|the|by|and|reserved|but|unallocated|already|cached|allowed|with|private|pools)+$`)
)

// continueOOM joins the next line to a message that still lacks figures, if the line can be more of it.
func continueOOM(message, next string) (joined string, continues bool) {
	if !strings.Contains(message, "CUDA out of memory") || lastFigure.matches(message) {
		return "", false
	}
	const digits = "0123456789"
	joined = message + " " + strings.TrimSpace(next)
	if strings.ContainsAny(message[len(message)-1:], digits+".") && strings.ContainsAny(next[:1], digits+".") { // cut within a number
		joined = message + next
	}
	end := len(joined)
	if at := lastFigure().FindStringIndex(joined); at != nil {
		end = at[1]
	}
	return joined, oomWords.matches(joined[len(message):end])
}

func parseSize(text string) opt.Value[int64] {
	number, unit, _ := strings.Cut(text, " ")
	value, err := strconv.ParseFloat(number, 64)
	power := slices.Index([]string{"bytes", "KiB", "MiB", "GiB"}, unit)
	return opt.If(int64(math.Round(math.Ldexp(value, 10*power))), err == nil && power >= 0)
}

// readOOM does the arithmetic of PyTorch's message. The reason is empty where the message has too few figures.
func readOOM(message string) opt.Value[state.OOM] {
	oom := readFigures(message)
	requested, known := oom.RequestedBytes.Get()
	if !known {
		return opt.Value[state.OOM]{}
	}
	if !oom.TotalBytes.Known() || !oom.UnallocatedBytes.Known() {
		return opt.Of(oom)
	}
	oom.OthersBytes = othersBytes(message, oom)
	// counted is 0 for an amount that is too small to be the reason.
	counted := func(bytes opt.Value[int64], share float64) int64 {
		floor := max(requested, int64(share*float64(oom.TotalBytes.Or(0))))
		return opt.If(bytes.Or(0), bytes.Or(0) > floor).Or(0)
	}
	unused := counted(oom.UnallocatedBytes, fragmentedShare)
	others := counted(oom.OthersBytes, othersShare)
	switch {
	case others > unused:
		oom.Reason = state.Others
	case unused > 0:
		oom.Reason = state.Fragmentation
	default:
		oom.Reason = state.Demand
	}
	return opt.Of(oom)
}

func readFigures(message string) state.OOM {
	read := func(p pattern) opt.Value[int64] { return parseSize(p.capture(message)) }
	oom := state.OOM{
		RequestedBytes: read(requestedSize), TotalBytes: read(totalSize), FreeBytes: read(freeSize),
		AllocatedBytes: read(allocatedSize), UnallocatedBytes: read(unusedSize),
	}
	if reserved, known := read(reservedSize).Get(); known && oom.AllocatedBytes.Known() {
		oom.UnallocatedBytes = opt.Of(max(reserved-oom.AllocatedBytes.Or(0), 0))
	}
	return oom
}

// othersBytes also counts what is in use and in no listed process, since a container hides its neighbours.
func othersBytes(message string, oom state.OOM) opt.Value[int64] {
	if !oom.FreeBytes.Known() || !oom.AllocatedBytes.Known() {
		return opt.Value[int64]{}
	}
	own, others := splitHolders(message, oom)
	var listed int64
	for _, other := range others {
		listed += other.Bytes
	}
	inUse := oom.TotalBytes.Or(0) - oom.FreeBytes.Or(0)
	return opt.Of(max(listed, inUse-own.Or(reservedBytes(oom)+contextBytes)))
}

func reservedBytes(oom state.OOM) int64 { return oom.AllocatedBytes.Or(0) + oom.UnallocatedBytes.Or(0) }

// Neighbours returns the other processes that an out-of-memory message lists, the largest first, by the driver's pids.
func Neighbours(message string) []state.Neighbour {
	_, others := splitHolders(message, readFigures(message))
	slices.Reverse(others)
	return others
}

// splitHolders returns the others with the smallest first. In a container PyTorch does not know its own pid, and lists
// itself among them: it is then the smallest that can hold what it has reserved.
func splitHolders(message string, oom state.OOM) (own opt.Value[int64], others []state.Neighbour) {
	for _, match := range holderSize().FindAllStringSubmatch(message, -1) {
		pid, _ := strconv.Atoi(match[1]) // the pattern lets only a few digits through
		others = append(others, state.Neighbour{PID: pid, Bytes: parseSize(match[2]).Or(0)})
	}
	slices.SortStableFunc(others, func(a, b state.Neighbour) int { return cmp.Compare(a.Bytes, b.Bytes) })
	own = parseSize(ownSize.capture(message))
	at := slices.IndexFunc(others, func(n state.Neighbour) bool { return n.Bytes >= reservedBytes(oom) })
	if own.Known() || at < 0 {
		return own, others
	}
	own = opt.Of(others[at].Bytes)
	return own, slices.Delete(others, at, at+1)
}
