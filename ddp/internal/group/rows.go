package group

import (
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Key names a holder: a local pid, or the negative of a pid that names no process here.
type Key int

// PID drops the sign.
func (k Key) PID() int { return int(max(k, -k)) }

// Row is one of the driver's rows, with the GPU that it is on.
type Row struct {
	sample.Row
	GPU    int
	Holder Key

	// listedAs is the Holder before any pairing of host pids.
	listedAs Key
	logRun   int
}

// IsContext reports whether the row is, or may be, a CUDA context.
func (r *Row) IsContext() bool {
	return r.Kinds.Computes() && r.Bytes.Or(threshold.ContextFloorBytes) >= threshold.ContextFloorBytes
}

// IsLarge reports whether the row is known to be more than a bare context.
func (r *Row) IsLarge() bool { return r.Bytes.Or(0) > threshold.ContextCeilingBytes }

func (r *Row) sharesMemoryWith(other *Row) bool {
	return r.GPU == other.GPU && r.Instance == other.Instance
}

func rowsOf(gpus []sample.GPU) []Row {
	count := 0
	for i := range gpus {
		count += len(gpus[i].Rows)
	}
	rows := make([]Row, 0, count)
	for i := range gpus {
		gpu := &gpus[i]
		sizesUnknown := HasOnlyZeroRows(gpu)
		for _, row := range gpu.Rows {
			if sizesUnknown { // a sole holder must hold what the card does
				row.Bytes = opt.If(gpu.UsedBytes.Or(0), len(gpu.Rows) == 1)
			}
			holder := Key(row.Owner)
			if row.Owner == 0 {
				holder = Key(-row.PID)
			}
			rows = append(rows, Row{Row: row, GPU: gpu.Index, Holder: holder, listedAs: holder})
		}
	}
	return rows
}

// HasOnlyZeroRows is the sign of the drivers that, in a container, give every process 0 bytes.
func HasOnlyZeroRows(gpu *sample.GPU) bool {
	isSized := func(r sample.Row) bool { return r.Bytes != opt.Of[int64](0) }
	return gpu.UsedBytes.Or(0) >= threshold.ContextFloorBytes && len(gpu.Rows) > 0 && !slices.ContainsFunc(gpu.Rows, isSized)
}
