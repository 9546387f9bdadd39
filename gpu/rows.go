//go:build linux && cgo

package gpu

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// rowCache merges a device's three process lists while asking for as few as it can: each call takes the
// driver's global lock, and two of the lists are nearly always empty.
type rowCache struct {
	compute, graphics, mps []sample.Row
	smPercent              map[int]int
	smStampMicros          uint64
}

func (c *rowCache) read(lists *lister, device nvml.Device, slow bool) (rows []sample.Row, unavailable bool) {
	compute, code := lists.rows(device, sample.Compute)
	samePIDs := slices.EqualFunc(compute, c.compute, func(a, b sample.Row) bool { return a.PID == b.PID })
	slow = slow || !samePIDs
	c.compute = compute
	if slow {
		c.graphics, _ = lists.rows(device, sample.Graphics)
	}
	if slow || len(c.mps) > 0 {
		c.mps, _ = lists.rows(device, sample.MPSClient)
	}
	for _, row := range slices.Concat(c.compute, c.mps, c.graphics) {
		rows = mergeRow(rows, row)
	}
	if slow && len(rows) > 0 {
		c.smPercent, c.smStampMicros = lists.smUse(device, c.smStampMicros)
	}
	// Idle processes have no sample. But samples that match no row come from another pid namespace.
	if len(c.smPercent) == 0 || slices.ContainsFunc(rows, c.hasSMSample) {
		for i := range rows {
			rows[i].SMPercent = opt.If(c.smPercent[rows[i].PID], c.smPercent != nil)
		}
	}
	return rows, code != nvml.SUCCESS
}

func (c *rowCache) hasSMSample(row sample.Row) bool {
	_, ok := c.smPercent[row.PID]
	return ok
}

// mergeRow keeps one row per process: the kernel has already summed its memory, so repeats are never added.
func mergeRow(rows []sample.Row, row sample.Row) []sample.Row {
	at := slices.IndexFunc(rows, func(r sample.Row) bool { return r.PID == row.PID && r.Instance == row.Instance })
	if at < 0 {
		return append(rows, row)
	}
	rows[at].Kinds |= row.Kinds
	if rows[at].Bytes.Or(0) == 0 && row.Bytes.Known() {
		rows[at].Bytes = row.Bytes
	}
	return rows
}
