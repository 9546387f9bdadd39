package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/ddptop/ddptop/internal/source"
)

// callLog times NVML's calls. It can be written out while one of them hangs.
type callLog struct {
	pulse source.Pulse

	mu      sync.Mutex
	symbols []*symbolCalls
}

type symbolCalls struct {
	symbol   string
	took     []time.Duration
	outcomes []string
	pending  bool
}

func (l *callLog) begin(symbol string) func(outcome string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.symbols, func(c *symbolCalls) bool { return c.symbol == symbol })
	if at < 0 {
		at = len(l.symbols)
		l.symbols = append(l.symbols, &symbolCalls{symbol: symbol})
	}
	c := l.symbols[at]
	c.pending = true
	began := time.Now()
	answered := l.pulse.Begin(symbol)
	return func(outcome string) {
		took := time.Since(began)
		answered(outcome)
		l.mu.Lock()
		defer l.mu.Unlock()
		c.pending = false
		c.took = append(c.took, took)
		if !slices.Contains(c.outcomes, outcome) {
			c.outcomes = append(c.outcomes, outcome)
		}
	}
}

func (l *callLog) write(out io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "  call\tcount\tmedian\tslowest\tanswer")
	for _, c := range l.symbols {
		median, slowest := "-", "-"
		if took := slices.Sorted(slices.Values(c.took)); len(took) > 0 {
			median = milliseconds(took[len(took)/2])
			slowest = milliseconds(took[len(took)-1])
		}
		outcomes := slices.Clone(c.outcomes)
		if c.pending {
			outcomes = append(outcomes, "HANGS")
		}
		_, _ = fmt.Fprintf(table, "  %s\t%d\t%s\t%s\t%s\n", c.symbol, len(c.took), median, slowest, strings.Join(outcomes, ", "))
	}
	_ = table.Flush()
}
