package plain

import (
	"strings"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Stacks says where the ranks of each job and lone process are. readSource is nil where their files are out of reach.
func Stacks(s *state.State, readSource state.ReadSource) string {
	p := &page{state: s}
	for i := range s.Jobs {
		if i > 0 {
			p.paragraph()
		}
		p.stacks(&s.Jobs[i], readSource)
	}
	lostHosts := s.LostHosts()
	switch {
	case len(s.Jobs) > 0:
	case len(lostHosts) > 0:
		p.line("No job was found.")
	default:
		p.line("No job is running.")
	}
	for _, h := range lostHosts {
		p.line("%s could not be read: %s", h.Name, h.Err)
	}
	return p.String()
}

func (p *page) stacks(j *state.Job, readSource state.ReadSource) {
	stacks := p.state.StacksOf(j)
	var source state.SourceLines
	if readSource != nil {
		source = readSource(j, stacks.Frames())
	}
	if j.Lone {
		p.line("%s", humanize.Capital(humanize.JobName(j)))
	} else {
		p.line("%s  %s  (%s)", humanize.Capital(humanize.JobName(j)), j.Title, strings.Join(humanize.JobFacts(j, p.state.Time), ", "))
	}
	lines := humanize.StackLines(p.state, j, stacks, source)
	column := humanize.SourceColumn(lines)
	for _, line := range lines {
		switch {
		case line.Kind == humanize.StackNote || line.Kind == humanize.StackHeading:
			p.wrapped(" ", line.Text)
		case line.Source == "":
			p.line("    %s", line.Text)
		default:
			p.line("    %s%s   %s", line.Text, strings.Repeat(" ", max(column-humanize.Width(line.Text), 0)), line.Source)
		}
	}
}
