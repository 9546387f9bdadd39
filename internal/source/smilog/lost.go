package smilog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// lostLine matches, after "device handle for", the likes of "GPU 0000:0B:00.0: GPU is lost.  Reboot…",
// "GPU0000:0B:00.0: Unknown Error", "GPU6: 0000:C1:00.0: Unknown Error" and "GPU1: Unknown Error".
var lostLine = regexp.MustCompile(`(?i)Unable to \w+ the device handle for GPU ?(?:(\d\d?): ?)?(?:(` + busIDPattern + `): ?)?([a-z ]*)`)

// loss is a line that says that a GPU cannot be read.
type loss struct {
	line         int
	index        opt.Value[int]
	busID, cause string
}

// losses makes each such line that GPU's error. Newer drivers go on to print the other GPUs, and the error joins
// them. Older ones print nothing more, and it makes a snapshot of its own, in which the others are unknown.
type losses struct {
	outcome
	waiting []loss
	cards   snapshot // who each GPU so far was
}

func (l *losses) take(from line) (found bool) {
	if !strings.Contains(from.text, "device handle") {
		return false
	}
	parts := lostLine.FindStringSubmatch(from.text)
	if parts == nil || parts[1]+parts[2] == "" {
		return false
	}
	if len(l.waiting) < 2*probeLines { // any more are repeats
		cause := cmp.Or(sanitize.Line(sanitize.Clip(strings.TrimSpace(parts[3]), maxNameBytes)), "no device handle")
		l.waiting = append(l.waiting, loss{from.number, integer(parts[1]), strings.Clone(parts[2]), cause})
	}
	return true
}

// pass hands on a snapshot with the losses above it, and the last one with those below it too.
func (l *losses) pass(s snapshot, isLast bool, handOn func(snapshot)) {
	above := 0
	for above < len(l.waiting) && l.waiting[above].line < s.line {
		above++
	}
	for _, g := range s.GPUs {
		if _, known := l.cards.find(g.Index); !known {
			*l.cards.gpu(g.Index) = sample.GPU{Index: g.Index, Name: g.Name, UUID: g.UUID, BusID: g.BusID, RowsUnavailable: true}
		}
	}
	if before := l.mark(&s, above); before != nil {
		handOn(*before)
	}
	var after *snapshot
	if isLast {
		after = l.mark(&s, len(l.waiting))
	}
	handOn(s)
	if after != nil {
		handOn(*after)
	}
}

// mark puts the first few losses into s. It returns a snapshot for those of GPUs that s shows at work, if any.
func (l *losses) mark(s *snapshot, count int) (own *snapshot) {
	for _, lost := range l.waiting[:count] {
		card := l.cardOf(lost, s)
		card.Err = lost.cause
		if at, shown := s.find(card.Index); !shown || s.GPUs[at].Err != "" {
			*s.gpu(card.Index) = card
			continue
		}
		if own == nil {
			own = &snapshot{line: lost.line, Sample: sample.Sample{Origin: s.Origin, Host: s.Host, GPUs: slices.Clone(l.cards.GPUs)}}
		}
		*own.gpu(card.Index) = card
	}
	l.waiting = l.waiting[count:]
	return own
}

// cardOf finds the GPU by its index or its bus id. In a log with no bus ids it is the only GPU, or one that s lacks.
func (l *losses) cardOf(lost loss, s *snapshot) sample.GPU {
	if index, ok := lost.index.Get(); ok {
		return *l.cards.gpu(index)
	}
	address := func(busID string) string { return strings.ToUpper(strings.TrimLeft(busID, "0")) }
	for _, card := range l.cards.GPUs {
		_, shown := s.find(card.Index)
		if address(card.BusID) == address(lost.busID) || card.BusID == "" && (!shown || len(l.cards.GPUs) == 1) {
			l.cards.gpu(card.Index).BusID = cmp.Or(card.BusID, lost.busID)
			return card
		}
	}
	unused := 0
	for unused < min(len(l.cards.GPUs), maxGPUs-1) && l.cards.GPUs[unused].Index == unused {
		unused++
	}
	l.note(unused < maxGPUs-1, "Nothing says which GPU is the lost one at %s, so it is shown as GPU %d.", lost.busID, unused)
	card := l.cards.gpu(unused)
	card.BusID = lost.busID
	return *card
}
