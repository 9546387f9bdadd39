package plain

import (
	"fmt"
	"strconv"
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

func (p *page) energy(j *state.Job, until time.Time) {
	if energy := Energy(j, until); energy != "" {
		p.line("  %s", energy)
	}
}

// Energy says what the sum covers, since it is never more than was seen. The job was last seen at until.
// It is empty if no power was seen.
func Energy(j *state.Job, until time.Time) string {
	e := j.Energy
	if !e.Known() {
		return ""
	}
	amount := wattHours(e.Joules)
	if e.Rough {
		amount = "roughly " + amount
	}
	cards := humanize.Count(e.GPUs, "GPU")
	if e.MeasuredGPUs < e.GPUs {
		cards = strconv.Itoa(e.MeasuredGPUs) + " of its " + cards
	}
	if len(j.Ranks) < j.Size() {
		cards += fmt.Sprintf(" (%d of %d ranks)", len(j.Ranks), j.Size())
	}
	covered := humanize.Span(e.Covered())
	if life := until.Sub(j.Started); life > e.Covered() && humanize.Span(life) != covered {
		covered += " of the " + humanize.Span(life) + " that it ran"
	}
	if e.Shared {
		covered += ", other processes' work included"
	}
	return fmt.Sprintf("energy %s: the whole draw of %s over %s", amount, cards, covered)
}

func wattHours(joules float64) string {
	hours := joules / 3600
	switch {
	case hours >= 999.5:
		return fmt.Sprintf("%.2f kWh", hours/1000)
	case hours >= 9.995:
		return fmt.Sprintf("%.0f Wh", hours)
	default:
		return fmt.Sprintf("%.2f Wh", hours)
	}
}
