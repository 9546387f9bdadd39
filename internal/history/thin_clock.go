package history

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// meanBusyClockMHz is what tells a slow card from a sound one. A sound one's least is as low, when it dips or idles.
func meanBusyClockMHz(samples []sample.Sample, gpu int) opt.Value[int] {
	sum, count := 0, 0
	for i := range samples {
		g := &samples[i].GPUs[gpu]
		mhz, known := g.SMClockMHz.Get()
		if known && g.MeanUtilPercent.Or(g.UtilPercent.Or(0)) >= state.BusyPercent {
			sum += g.MeanSMClockMHz.Or(mhz)
			count++
		}
	}
	return opt.If((sum+count/2)/max(count, 1), count > 0)
}
