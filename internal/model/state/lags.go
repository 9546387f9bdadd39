package state

// BusyPercent is the utilisation from which a GPU's clock and links say how fast it can go. Thinned history respects it too.
const BusyPercent = 50

// Lags is the set of figures in which a GPU is behind its peers.
type Lags uint8

// The figures. Digests hold their values, so none may change.
const (
	LagClock Lags = 1 << iota
	LagPowerLimit
	LagPCIeWidth
	LagPCIeGeneration
	LagNVLinks
)

// Has reports whether any of some figures is in the set.
func (l Lags) Has(some Lags) bool { return l&some != 0 }
