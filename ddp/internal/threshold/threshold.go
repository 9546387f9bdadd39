// Package threshold names every threshold of grouping, tracking and the detectors.
package threshold

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Whose GPU is whose.
const (
	// A row below this is no CUDA context: sound ranks show empty rows on their peers' GPUs.
	ContextFloorBytes = 64 * sample.MiB
	// No bare context is larger than this. Those in public reports take 320 to 1405 MiB.
	ContextCeilingBytes = 2 * sample.GiB
	// Two rows of a rank are a near-tie if the smaller is this share of the larger.
	NearTieShare = 0.8
	// Used memory that no row explains counts from this size. Less is the driver's rounding.
	UnlistedFloorBytes = 256 * sample.MiB
	// A stray that follows its rank's own context this closely was opened along with it.
	OpenedTogetherWithin = 5 * time.Second
	// A launcher that claims more ranks than this on one host is not believed.
	MaxLocalRanks = 1024
)

// Time.
const (
	// Public H100 logs climb for up to 6.5 min.
	WarmUp = state.WarmUp
	// Samples further apart than this, and than GapIntervals usual intervals, have a gap between them.
	ShortestGap  = 90 * time.Second
	GapIntervals = 5
	// A worker's or launcher's stray that comes later than this after its job began is no part of the start.
	JobStartLasts = 2 * time.Minute
	// A shorter delay counts as this much at most, so that one late sample cannot make a blip settle.
	LongestStep = 10 * time.Second
	// A launcher that is not elastic and outlives its ranks by this long is doing something else.
	LauncherGrace = 30 * time.Second
	// The clocks of a job's hosts differ by less than this.
	ClockSpread       = 30 * time.Second
	UtilizationWindow = time.Minute
	// A passing event, such as a harmless step or a restart, is shown for this long.
	NewsLasts = 10 * time.Minute
	// A finding that clears within this time of its job losing a rank is remembered as it was before.
	EndingLasts = time.Minute
)

// How long an observation must last before it is a finding, and be absent before it is none.
const (
	StraySettles     = 5 * time.Second
	SharedGPUSettles = 30 * time.Second
	// A dead rank's workers usually exit by themselves within 13 s.
	OrphanSettles   = 15 * time.Second
	MissingSettles  = 20 * time.Second
	HeadroomSettles = 10 * time.Second
	// Ranks take the same warm-up step up to 18 s apart.
	SkewSettles = 30 * time.Second
	// A sound card gives a hardware slowdown for a moment when its clock changes.
	SlowdownSettles = 3 * time.Second // on a first look too, unless that shows heat or a power brake
	SlowdownLapses  = 2 * time.Second // a shorter break does not start that time again
	FaultClears     = time.Minute
	EffectLingers   = 90 * time.Second // a finding that was explained is left out for this long after its cause has gone
)

// Skew, and a full card.
const (
	// In public reports, unremarkable runs spread by up to 14%, and nearly all complaints start at 19%.
	SkewShare      = 0.15
	SkewFloorBytes = 512 * sample.MiB
	// These hold once it is raised, so that a rank at the edge does not flicker.
	SkewClearShare      = 0.12
	SkewClearFloorBytes = 384 * sample.MiB

	HeadroomShare = state.HeadroomShare
	// A card with no process and this much free is empty. Its headroom finding clears without settling.
	VacatedFreeShare = 0.9
)

// A jump.
const (
	JumpShare      = 0.15
	JumpFloorBytes = state.JumpFloorBytes
	JumpStays      = time.Minute
	JumpMinLooks   = 5 // at the new size, before it is a warning
	JumpBaseline   = 2 * time.Minute
	// A rank that returns to a size it had before is given this long to fall back again, or twice its longest stay.
	JumpReturnsWithin = 5 * time.Minute
)

// A creep.
const (
	CreepLasts          = 10 * time.Minute
	CreepSteps          = 4
	CreepMinLooks       = 10 // in different minutes
	CreepFloorBytes     = 64 * sample.MiB
	CreepSpreadShare    = 0.1              // of the growth must lie outside its three largest steps
	CreepDipBytes       = 256 * sample.MiB // a smaller fall or step is noise
	CreepOutlierFactor  = 5                // a step or a pause this many times the others is not one of them
	CreepRoomShare      = 0.2              // of the room that was free when it began
	CreepSizeShare      = 0.1              // of the rank's size, where the card's is unknown
	CreepRarePause      = 10 * time.Minute // between its steps, for them to be called jumps
	CreepPauses         = 3                // it has levelled off after this many of its longest recent pause
	CreepCeilingShare   = 0.01
	CreepCriticalWithin = time.Hour
	CreepForgottenAfter = time.Hour
	CreepExpires        = time.Minute // after its rank last gave a size
)

// A stall.
const (
	IdlePercent    = 5
	SpinPercent    = 98 // a kernel that waits never ends, so it reads 100%
	WorkingPercent = 50
	// A card spins if it draws less than this share of the way from its idle to its working power. Ranks hung in NCCL
	// draw 14 to 18% of the cap, and working jobs 44% or more. It counts from idle, since a T4 idles at 26 W of 70.
	spinPowerShare    = 1.0 / 3
	assumedIdleMilliW = 20_000
	WorkingMinLooks   = 10 // before its working power counts as seen
	StallMinLooks     = 10
	StallMoveBytes    = 64 * sample.MiB
	StallNoticed      = 2 * time.Minute
	// Sound jobs idle for 3 min while code compiles.
	StallWarns        = 5 * time.Minute
	StallWarnsAtStart = 10 * time.Minute
	// A rank is at work on the host if it takes this much CPU or I/O.
	BusyLasts            = time.Minute      // after it last did
	BusyCountsAfter      = 15 * time.Second // of a stall, since a rate covers the seconds before it
	BusyCPUPercent       = 5
	BusyIOBytesPerSecond = 100 << 10
)

// SpinsBelowMilliW is the power under which a card that reads busy only waits. Its idle power is 0 if unseen.
func SpinsBelowMilliW(seenIdleMilliW int, workingMilliW float64) float64 {
	idle := min(float64(max(seenIdleMilliW, assumedIdleMilliW)), workingMilliW/2)
	return idle + spinPowerShare*(workingMilliW-idle)
}

// Stacks, and slowness.
const (
	// A rank's reads are counted in tallies of this length, of which the latest few are kept.
	TallyLasts       = 20 * time.Second
	TalliesPerMinute = int(time.Minute / TallyLasts)
	MaxTallies       = 15
	// A stack says where a rank is for this long, and where a worker is for that.
	StackLasts       = 10 * time.Second
	WorkerStackLasts = 3 * time.Second
	SiteSettles      = 3 * time.Second // before it is quoted as where a rank stands
	MinStackReads    = 30
	// A job whose GPUs wait has stalled once no rank's site has changed for this long.
	StillNoticed = 30 * time.Second

	// Creating a context holds the calling line for at least about this long.
	ContextHoldsItsLine = 300 * time.Millisecond
	// Reads further apart than this say nothing of what lay between them.
	ReadsAgreeWithin = time.Second
	AppearanceWaits  = 1500 * time.Millisecond // for the reads that follow it
	RecentReadsLast  = 15 * time.Second
	// A line is something new if this many reads before it were elsewhere.
	NewAfterReads = 4

	StragglerInfoShare    = 0.05
	StragglerWarningShare = 0.15
	StragglerSigmas       = 3
	StragglerUtilPoints   = 10

	StarvedShare          = 0.25
	StarvedClearShare     = 0.2 // once raised
	StarvedEachThirdShare = 0.1
	// A wait for the loader costs nothing while kernels that were queued before still run.
	StarvedUtilPercent = 80

	// Slowness that is judged over minutes needs this many looks in that time.
	SlownessMinLooks = 10

	// Without stacks:
	BusyPeersPercent  = 80
	LaggingUtilPoints = 25
	LaggingLasts      = 3 * time.Minute
	SwingUtilPercent  = 60
	SwingLasts        = 5 * time.Minute
)

// Too few CPUs.
const (
	CPULimitLasts       = 3 * time.Minute
	CPULimitHeldShare   = 0.75             // of the looks in that time
	CPULimitLapses      = 30 * time.Second // a shorter break does not end it
	CPULimitIdles       = time.Minute      // a job with a GPU idle and its counter still for this long is not slow, but stopped
	CPULimitUtilPercent = 80
	CPUFullShare        = 0.9
	// These hold once it is raised.
	CPULimitClearUtilPercent = 85
	CPUFullClearShare        = 0.8
	// A worker that uses less does not count among those that share some cores.
	CPUContendsPercent = 0.5
	// Ranks that use this share of a core each, without their workers, may only be spinning.
	CPUSpinsShare = 0.75
	// Processes that use this share of their cores have threads that run on others.
	CPUEscapesShare = 1.25
)

// A death.
const (
	OOMRiseWithin = 5 * time.Minute
	// Samples further apart than this cannot show a rise within OOMRiseWithin.
	OOMSeenWithin     = OOMRiseWithin / 3
	OOMRiseFloorBytes = 16 * sample.MiB
	// A dying rank may give back its memory this long before its process ends.
	TeardownLasts = time.Minute
	// A rank went first if it was gone this long before the next.
	WentFirstBy = 3 * time.Second
)

// Files with no process facts.
const (
	LogBusyPercent = 10
	LogHeldBytes   = 256 * sample.MiB
	LogJoinsWithin = 5 * time.Minute
	// A run does not span a gap of this length, unless the log is that sparse throughout.
	LogLongGap = 30 * time.Minute
	// A leak spans such a gap if it has grown by what its rate foretold, give or take this share.
	LogLeakErrorShare = 0.25
	// Two GPUs hold about as much if they differ by less than either of these.
	LogAlikeShare = 0.15
	LogAlikeBytes = 512 * sample.MiB

	TableSiblingPIDs = 2000
	// Pids that nothing else links must be this close: a launcher starts its ranks one straight after another.
	TableLookAlikePIDs = 300
	// A gap between linked pids may part two launches if it is over this many times their median gap, and over the floor.
	TableGapFactor    = 4
	TableGapFloorPIDs = 16
)

// A job's own time.
const (
	// EpochEndSlack is how near the start of an epoch a step in memory counts as the end of the one before.
	EpochEndSlack = 15 * time.Second
	// EpochEndKnownAfter is how long the next epoch is waited for, to tell whether such a step came at an end.
	EpochEndKnownAfter = 10 * time.Minute
	// CreepOutlastsRunBy is the margin by which a card must last longer than the run, for the creep to be harmless.
	CreepOutlastsRunBy = 1.1
)
