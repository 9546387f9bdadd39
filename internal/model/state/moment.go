package state

import "time"

// Moment is the time of a look at one job or host.
type Moment struct {
	Now time.Time
	// Watched is the clock on which durations are measured. It stands still across a gap in the samples or a
	// step of the wall clock, so that neither can raise a finding.
	Watched time.Duration
	// Elapsed is the clock of rates and forecasts. It follows the wall clock, gaps included, but never goes back.
	Elapsed time.Duration
	// First is true on the first look at a host, which reports what it sees without waiting.
	First bool
	// Gap is true if the previous look does not lead up to this one.
	Gap bool
}
