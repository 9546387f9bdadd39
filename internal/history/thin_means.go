package history

import (
	"cmp"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// summaryOf returns the last of some Samples, with the means of them all. Means are kept beside the least and the
// most, whose own mean would take one dip for half of the time.
func summaryOf(samples []sample.Sample) sample.Sample {
	s := withOwnGPUs(samples[len(samples)-1])
	for i := range s.GPUs {
		s.GPUs[i].MeanUtilPercent = meanUtilPercent(samples, i)
		s.GPUs[i].MeanPowerMilliW = meanPowerMilliW(samples, i)
		s.GPUs[i].MeanSMClockMHz = meanBusyClockMHz(samples, i)
	}
	return s
}

func meanUtilPercent(samples []sample.Sample, gpu int) opt.Value[int] {
	return meanOf(samples, gpu, func(g *sample.GPU) opt.Value[int] { return cmp.Or(g.MeanUtilPercent, g.UtilPercent) })
}

func meanPowerMilliW(samples []sample.Sample, gpu int) opt.Value[int] {
	return meanOf(samples, gpu, func(g *sample.GPU) opt.Value[int] { return cmp.Or(g.MeanPowerMilliW, g.PowerMilliW) })
}

// meanBusyClockMHz is what tells a slow card from a sound one. A sound one's least is as low, when it dips or idles.
func meanBusyClockMHz(samples []sample.Sample, gpu int) opt.Value[int] {
	return meanOf(samples, gpu, func(g *sample.GPU) opt.Value[int] {
		if g.MeanUtilPercent.Or(g.UtilPercent.Or(0)) < state.BusyPercent {
			return opt.Value[int]{}
		}
		return cmp.Or(g.MeanSMClockMHz, g.SMClockMHz)
	})
}

func meanOf(samples []sample.Sample, gpu int, figureOf func(*sample.GPU) opt.Value[int]) opt.Value[int] {
	sum, count := 0, 0
	for i := range samples {
		if value, known := figureOf(&samples[i].GPUs[gpu]).Get(); known {
			sum += value
			count++
		}
	}
	return opt.If((sum+count/2)/max(count, 1), count > 0)
}
