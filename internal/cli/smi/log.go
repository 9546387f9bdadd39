package smi

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/smifield"
)

// The colons of -q stand in these columns.
const (
	logLabelWidth     = 55
	processLabelWidth = 42
)

// pidsSection is the last section, and the only one that is not in logSections.
const pidsSection = "PIDS"

func isSection(name string) bool {
	return name == pidsSection || name != "" && slices.ContainsFunc(logSections(), func(s logSection) bool { return s.name == name })
}

func (r *request) shows(section string) bool {
	return r.sections == nil || slices.Contains(r.sections, section)
}

func writeEntry(out *strings.Builder, width int, label string, value string) {
	fmt.Fprintf(out, "%-*s: %s\n", width, label, value)
}

// log writes what -q calls the NVSMI LOG.
func (s *session) log(out *strings.Builder) {
	indexes := s.reachable(out)
	release, cuda := s.driver.Versions()
	out.WriteString("\n==============NVSMI LOG==============\n\n")
	writeEntry(out, logLabelWidth, "Timestamp", s.now().Format(time.ANSIC))
	writeEntry(out, logLabelWidth, "Driver Version", orNA(release))
	writeEntry(out, logLabelWidth, "CUDA Version", orNA(cuda))
	out.WriteByte('\n')
	writeEntry(out, logLabelWidth, "Attached GPUs", figure(s.attribute(0, smifield.Count), ""))

	var lines []logLine
	for _, section := range logSections() {
		if s.shows(section.name) {
			lines = append(lines, section.lines...)
		}
	}
	fields := list.Map(lines, func(l logLine) smifield.Field { return l.field })
	for _, index := range indexes {
		fmt.Fprintf(out, "GPU %s\n", orNA(s.attribute(index, smifield.BusID).Text))
		readings := s.ofCard(index, fields)
		s.noteLoss(readings)
		for i, reading := range readings {
			if lines[i].isHeading {
				out.WriteString(lines[i].label + "\n")
			} else {
				writeEntry(out, logLabelWidth, lines[i].label, bareCell(fields[i], reading))
			}
		}
		if s.shows(pidsSection) {
			s.logProcesses(out, index)
		}
		out.WriteByte('\n')
	}
}

func (s *session) logProcesses(out *strings.Builder, index int) {
	const heading = "    Processes"
	processes, refusal := s.processesOrRefusal(index)
	switch {
	case len(processes) > 0:
		out.WriteString(heading + "\n")
	case refusal != smifield.OK:
		writeEntry(out, logLabelWidth, heading, meaning(refusal))
	default:
		writeEntry(out, logLabelWidth, heading, "None")
	}
	for _, p := range processes {
		name, found := s.nameOf(p.PID)
		if !found {
			name = notAvailable
		}
		writeEntry(out, processLabelWidth, "        GPU instance ID", figure(readingOf(p.Instance), ""))
		writeEntry(out, processLabelWidth, "        Compute instance ID", figure(p.ComputeInstance, ""))
		writeEntry(out, processLabelWidth, "        Process ID", fmt.Sprint(p.PID))
		writeEntry(out, processLabelWidth, "            Type", p.Kinds.String())
		writeEntry(out, processLabelWidth, "            Name", name)
		writeEntry(out, processLabelWidth, "            Used GPU Memory", bareCell(smifield.Field{Form: smifield.MiB}, readingOf(p.Bytes)))
	}
}
