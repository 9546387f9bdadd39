package detect

import (
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// lineFit is a running least-squares line, by Welford's method.
type lineFit struct {
	n, meanX, meanY, spreadX, spreadXY float64
}

func (l *lineFit) add(at time.Duration, bytes int64) {
	x, y := at.Seconds(), float64(bytes)
	l.n++
	dx := x - l.meanX
	l.meanX += dx / l.n
	l.meanY += (y - l.meanY) / l.n
	l.spreadX += dx * (x - l.meanX)
	l.spreadXY += dx * (y - l.meanY)
}

func (l *lineFit) bytesPerSecond() opt.Value[float64] {
	const minPoints = 8
	return opt.If(l.spreadXY/l.spreadX, l.n >= minPoints && l.spreadX > 0)
}

func (l *lineFit) bytesAt(at time.Duration) float64 {
	return l.meanY + l.bytesPerSecond().Or(0)*(at.Seconds()-l.meanX)
}
