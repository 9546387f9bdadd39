package ddp

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Every threshold of the detectors. docs/findings.md gives the reasons.
const (
	// A row below this is no CUDA context: healthy ranks show empty rows on their peers' GPUs.
	contextFloorBytes = 64 * sample.MiB
	// No bare context is larger than this.
	contextCeilingBytes = 2 * sample.GiB
	// Two rows of a rank are a near-tie if the smaller is this share of the larger.
	nearTieShare = 0.8

	warmUp = state.WarmUp
	// Samples further apart than this, and than gapIntervals usual intervals, have a gap between them.
	shortestGap  = 90 * time.Second
	gapIntervals = 5
	// A shorter delay counts as this much at most, so that one late sample cannot make a blip settle.
	longestStep = 10 * time.Second
	// A launcher that is not elastic and outlives its ranks by this long is doing something else.
	launcherGrace = 30 * time.Second
	// The clocks of a job's hosts differ by less than this.
	clockSpread = 30 * time.Second

	straySettles     = 5 * time.Second
	sharedGPUSettles = 30 * time.Second
	orphanSettles    = 15 * time.Second
	missingSettles   = 20 * time.Second
	headroomSettles  = 10 * time.Second
	faultClears      = time.Minute

	skewShare      = 0.15
	skewClearShare = 0.12 // once raised, so that a rank at the edge does not flicker
	skewFloorBytes = 512 * sample.MiB
	skewSettles    = 30 * time.Second

	headroomShare = 0.03
	// Used memory that no row explains counts as a neighbour's from this size. Less is the driver's rounding.
	unlistedFloorBytes = 256 * sample.MiB

	jumpShare      = 0.15
	jumpFloorBytes = 512 * sample.MiB
	jumpStays      = time.Minute
	jumpBaseline   = 2 * time.Minute
	// A rank that returns to a size it had before is given this long to fall back again, or twice its longest stay.
	jumpReturnsWithin = 5 * time.Minute
	// A passing event, such as a harmless step or a restart, is shown for this long.
	newsLasts = 10 * time.Minute

	creepLasts          = 10 * time.Minute
	creepSteps          = 4
	creepFloorBytes     = 64 * sample.MiB
	creepSpreadShare    = 0.1              // of the growth must lie outside its three largest steps
	creepDipBytes       = 256 * sample.MiB // a smaller fall or step is noise
	creepOutlierFactor  = 5                // a step or a pause this many times the others is not one of them
	creepRoomShare      = 0.2              // of the room that was free when it began
	creepSizeShare      = 0.1              // of the rank's size, where the card's is unknown
	creepPauses         = 3                // it has levelled off after this many of its longest recent pause
	creepCeilingShare   = 0.01
	creepCriticalWithin = time.Hour
	creepForgottenAfter = time.Hour

	stallIdlePercent  = 5
	stallSpinPercent  = 90
	stallPowerShare   = 1.0 / 3
	stallMoveBytes    = 64 * sample.MiB
	stallNoticed      = 2 * time.Minute
	stallWarns        = 5 * time.Minute
	stallWarnsAtStart = 10 * time.Minute
	// A rank is at work on the host if it takes this much CPU or I/O.
	busyCPUPercent       = 5
	busyIOBytesPerSecond = 100 << 10

	oomRiseWithin    = 5 * time.Minute
	oomRiseFloorMiB  = 16
	logBusyPercent   = 10
	logHeldBytes     = 256 * sample.MiB
	logJoinsWithin   = 5 * time.Minute
	tableSiblingPIDs = 2000
	// Pids that nothing else links must be this close: a launcher starts its ranks one straight after another.
	tableLookAlikePIDs = 300
)
