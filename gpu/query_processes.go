//go:build linux && cgo

package gpu

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// Processes returns those of a card's processes that are in these lists, each once.
func (d *Driver) Processes(index int, lists sample.Kinds) []smifield.Process {
	found, _ := d.ListProcesses(index, lists)
	return found
}

// ListProcesses is Processes, with the driver's code for a list of compute processes that it did not give.
func (d *Driver) ListProcesses(index int, lists sample.Kinds) (found []smifield.Process, refusal smifield.Code) {
	c := d.cards[index]
	if code := c.attach(); code != nvml.SUCCESS {
		return nil, smifield.Code(code)
	}
	add := func(device nvml.Device, instance opt.Value[int], computeInstance reading) {
		var merged []sample.Row
		for _, kind := range []sample.Kinds{sample.Compute, sample.MPSClient, sample.Graphics} {
			if lists&kind == 0 {
				continue
			}
			rows, code := d.lists.rows(device, kind)
			if kind == sample.Compute && code != nvml.SUCCESS {
				refusal = smifield.Code(code)
			}
			for _, row := range rows {
				merged = mergeRow(merged, row)
			}
		}
		for _, row := range merged {
			row.Instance = instance
			found = append(found, smifield.Process{Row: row, ComputeInstance: computeInstance})
		}
	}
	slices := c.findSlices()
	if len(slices) == 0 {
		add(c.device, opt.Value[int]{}, reading{Code: smifield.NotSupported})
	}
	for _, s := range slices {
		add(s.device, opt.Of(s.instance.ID), c.computeInstance(s))
	}
	return found, refusal
}

// ProcessUse returns, by pid, the latest use that the driver has noted of each process on a card since a time.
func (d *Driver) ProcessUse(index int, since time.Time) map[int]smifield.Use {
	c := d.cards[index]
	if c.attach() != nvml.SUCCESS {
		return nil
	}
	samples, _ := d.lists.useSamples(c.device, uint64(since.UnixMicro()))
	use := map[int]smifield.Use{}
	for _, s := range samples {
		use[int(s.Pid)] = smifield.Use{SM: int(s.SmUtil), Memory: int(s.MemUtil), Encoder: int(s.EncUtil), Decoder: int(s.DecUtil)}
	}
	return use
}

func (c *card) computeInstance(s slice) reading {
	return numberReading(call(c.library, "nvmlDeviceGetComputeInstanceId", s.device.GetComputeInstanceId))
}

// Slices returns a card's MIG devices: their names, and their figures too if asked.
func (d *Driver) Slices(index int, withFigures bool) []smifield.Slice {
	c := d.cards[index]
	if c.attach() != nvml.SUCCESS {
		return nil
	}
	var found []smifield.Slice
	for number, s := range c.findSlices() {
		out := smifield.Slice{Name: s.instance.Name, UUID: s.instance.UUID, Device: number, GPUInstance: numberReading(s.instance.ID, nvml.SUCCESS)}
		if withFigures {
			c.readSliceFigures(s, &out)
		}
		found = append(found, out)
	}
	return found
}

func (c *card) readSliceFigures(s slice, out *smifield.Slice) {
	q := query{card: &card{library: c.library, device: s.device}}
	out.ComputeInstance = c.computeInstance(s)
	out.UncorrectedECC = q.attribute(smifield.ECCUncorrected)
	out.UsedBytes = q.attribute(smifield.MemoryUsed)
	out.TotalBytes = q.attribute(smifield.MemoryTotal)
	out.BAR1UsedBytes = q.attribute(smifield.BAR1Used)
	out.BAR1TotalBytes = q.attribute(smifield.BAR1Total)

	engines, code := call(c.library, "nvmlDeviceGetAttributes_v2", s.device.GetAttributes)
	out.SMs = numberReading(engines.MultiprocessorCount, code)
	out.CopyEngines = numberReading(engines.SharedCopyEngineCount, code)
	out.Encoders = numberReading(engines.SharedEncoderCount, code)
	out.Decoders = numberReading(engines.SharedDecoderCount, code)
	out.OFA = numberReading(engines.SharedOfaCount, code)
	out.JPEG = numberReading(engines.SharedJpegCount, code)
}
