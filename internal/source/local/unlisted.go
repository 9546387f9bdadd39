package local

import (
	"github.com/ddptop/ddptop/internal/model/sample"
)

// keepHolders gives a card that lists nothing, such as a lost one, its last rows again with unknown sizes, for
// as long as their processes live. Else its ranks would seem to have let go, or to have moved to their strays.
func (c *Collector) keepHolders(gpus []sample.GPU) {
	for i := range min(len(gpus), len(c.lastGPUs)) {
		g := &gpus[i]
		if !g.RowsUnavailable || len(g.Rows) > 0 || g.Index != c.lastGPUs[i].Index {
			continue
		}
		for _, row := range c.lastGPUs[i].Rows {
			if c.follows(c.owners[row.PID].process) {
				g.Rows = append(g.Rows, sample.Row{PID: row.PID, Kinds: row.Kinds, Instance: row.Instance})
			}
		}
	}
	c.lastGPUs = gpus
}
