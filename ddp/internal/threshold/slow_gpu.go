package threshold

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/state"
)

// A slow GPU. Its figures are compared with the median of the job's busy GPUs of its model.
const (
	SlowGPUBusyPercent = state.BusyPercent
	// A clock or a power limit is low from this far under the median.
	SlowGPUUnderPercent = 20
	// A low clock stays a finding down to this, and one look upholds a recorder's down to that.
	SlowGPUStaysUnderPercent  = 15
	SlowGPUUpheldUnderPercent = 10
	// A card that draws this much of its limit may dip for a moment, so only its mean clock counts. In public logs,
	// sound H100s that draw over 630 W dip 20 to 28% under their peers for a single sample.
	SlowGPUNearLimitPercent = 80
	SlowGPUMeanOver         = 3 * time.Minute
	SlowGPUMeanMinLooks     = 10

	SlowGPUSettles  = 5 * time.Second
	SlowGPUMinLooks = 3
	SlowGPUClears   = 10 * time.Second
	// A finding outlasts a pause of this length, in which the card cannot be compared.
	SlowGPUOutlastsPause = 30 * time.Second
)
