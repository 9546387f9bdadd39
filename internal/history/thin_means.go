package history

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Means are kept beside the least and the most, whose own mean would take one dip for half of the time.

func meanUtilPercent(samples []sample.Sample, gpu int) opt.Value[int] {
	return meanOf(samples, gpu, func(g *sample.GPU) (_, _ opt.Value[int]) { return g.UtilPercent, g.MeanUtilPercent })
}

func meanPowerMilliW(samples []sample.Sample, gpu int) opt.Value[int] {
	return meanOf(samples, gpu, func(g *sample.GPU) (_, _ opt.Value[int]) { return g.PowerMilliW, g.MeanPowerMilliW })
}

func meanOf(samples []sample.Sample, gpu int, figureOf func(*sample.GPU) (value, earlierMean opt.Value[int])) opt.Value[int] {
	sum, count := 0, 0
	for i := range samples {
		value, earlierMean := figureOf(&samples[i].GPUs[gpu])
		if value.Known() {
			sum += earlierMean.Or(value.Or(0))
			count++
		}
	}
	return opt.If((sum+count/2)/max(count, 1), count > 0)
}
