package plain

import (
	"strings"

	"github.com/ddptop/ddptop/internal/text/humanize"
)

// table aligns columns by their width on screen, which text/tabwriter cannot do for wide characters.
// A heading that starts with < makes its column flush left.
type table struct {
	rows      [][]string
	left      []bool
	withHosts bool
}

// hostTable has a column for the host if there are several.
func (p *page) hostTable(headings ...string) *table {
	t := &table{withHosts: len(p.state.Hosts) > 1}
	if t.withHosts {
		headings = append([]string{"<HOST"}, headings...)
	}
	row := make([]string, len(headings))
	for i, heading := range headings {
		row[i] = strings.TrimPrefix(heading, "<")
		t.left = append(t.left, row[i] != heading)
	}
	t.rows = [][]string{row}
	return t
}

func (t *table) addOn(host string, cells ...string) {
	if t.withHosts {
		cells = append([]string{host}, cells...)
	}
	t.rows = append(t.rows, cells)
}

func (t *table) write(p *page, indent string) {
	widths := make([]int, len(t.left))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], humanize.Width(cell))
		}
	}
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-humanize.Width(cell))
			if t.left[i] {
				cells[i] = cell + padding
			} else {
				cells[i] = padding + cell
			}
		}
		p.line("%s", strings.TrimRight(indent+strings.Join(cells, "  "), " "))
	}
}
