package threshold

import "time"

// A job's RAM. The shares at which it and /dev/shm are nearly full are in package state.
const (
	RAMSettles = 10 * time.Second
	// RAMGrains is how many steps make up a limit. Any Python process gains a few MiB now and then, which is no new high.
	RAMGrains = 1000
	// RAMShownShare of the room that was free must be taken before a creep is told of at all.
	RAMShownShare = 0.02
	// RAMFarOff is the time to its limit beyond which a job that prints no epochs is given the benefit of the doubt.
	RAMFarOff = 8 * time.Hour
	// RAMKillWithin is how lately a job must have been near its limit, for that to explain a SIGKILL.
	RAMKillWithin = time.Minute
	// RAMLeadUp is how far back the account of such a death looks.
	RAMLeadUp = time.Hour
)
