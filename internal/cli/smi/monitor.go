package smi

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// dash is dmon's and pmon's cell for no value, whatever the reason.
const dash = "-"

// column is one of dmon's or pmon's. Its group is the letter that -s takes.
type column struct {
	group      rune
	name, unit string
	id         smifield.ID
}

var dmonColumns = []column{
	{'p', "pwr", "W", smifield.PowerDraw},
	{'p', "gtemp", "C", smifield.Temperature},
	{'p', "mtemp", "C", smifield.MemoryTemperature},
	{'u', "sm", "%", smifield.UtilGPU},
	{'u', "mem", "%", smifield.UtilMemory},
	{'u', "enc", "%", smifield.UtilEncoder},
	{'u', "dec", "%", smifield.UtilDecoder},
	{'u', "jpg", "%", smifield.UtilJPEG},
	{'u', "ofa", "%", smifield.UtilOFA},
	{'c', "mclk", "MHz", smifield.ClockMemory},
	{'c', "pclk", "MHz", smifield.ClockGraphics},
	{'v', "pviol", "%", smifield.PowerCappedNanos},
	{'v', "tviol", "bool", smifield.HeatCappedNanos},
	{'m', "fb", "MB", smifield.MemoryUsed},
	{'m', "bar1", "MB", smifield.BAR1Used},
	{'m', "ccpm", "MB", smifield.ProtectedUsed},
	{'e', "sbecc", "errs", smifield.ECCCorrectedEver},
	{'e', "dbecc", "errs", smifield.ECCUncorrectedEver},
	{'e', "pci", "errs", smifield.PCIeReplays},
	{'t', "rxpci", "MB/s", smifield.PCIeReceivedKBps},
	{'t', "txpci", "MB/s", smifield.PCIeSentKBps},
}

// columns returns those that were selected. pmon's are dmon's, less the one that a process has no share of.
func (r *request) columns() []column {
	var chosen []column
	for _, group := range r.groups {
		chosen = append(chosen, list.Filter(dmonColumns, func(c column) bool {
			return c.group == group && (r.action == monitorGPUs || c.id != smifield.BAR1Used)
		})...)
	}
	return chosen
}

// lead returns the start of a line: its mark, the date and the time if they were asked for, and the GPU.
func (r *request) lead(mark, date, clock, gpu string) string {
	if r.withDate {
		mark += fmt.Sprintf("%-12s", date)
	}
	if r.withTime {
		mark += fmt.Sprintf("%-12s", clock)
	}
	return fmt.Sprintf("%s %3s", mark, gpu)
}

func (r *request) rowLead(at time.Time, index int) string {
	return r.lead(" ", at.Format("20060102"), at.Format(time.TimeOnly), strconv.Itoa(index))
}

func (r *request) cells(of func(column) string) string {
	return strings.Join(list.Map(r.columns(), func(c column) string { return fmt.Sprintf(" %6s", of(c)) }), "")
}

func (r *request) monitorHeader() string {
	names := r.cells(func(c column) string { return c.name })
	units := r.cells(func(c column) string { return c.unit })
	if r.action == monitorProcesses {
		names = "         pid   type" + names + "    command"
		units = "           #    C/G" + units + "    name"
	}
	return r.lead("#", "Date", "Time", "gpu") + names + " \n" + r.lead("#", "YYYYMMDD", "HH:MM:SS", "Idx") + units + " \n"
}

func (s *session) dmon(out *strings.Builder) {
	at := s.now()
	ids := list.Map(s.columns(), func(c column) smifield.ID { return c.id })
	for _, index := range s.reachable(out) {
		readings := s.driver.Attributes(index, ids...)
		s.noteLoss(readings)
		cells := s.cells(func(c column) string { return s.dmonCell(index, c, readings[slices.Index(ids, c.id)]) })
		out.WriteString(s.rowLead(at, index) + cells + " \n")
	}
}

func (s *session) dmonCell(index int, c column, r smifield.Reading) string {
	switch {
	case r.Code != smifield.OK, c.id == smifield.MemoryTemperature && r.Number == 0: // cards with no such sensor answer 0
		return dash
	case c.group == 'v':
		return s.cappedCell(counter{index, c.id}, r.Number)
	case c.unit == "MB":
		return humanize.MiB(int64(r.Number))
	case c.unit == "W", c.unit == "MB/s":
		r.Number /= 1000
	}
	return strconv.FormatUint(r.Number, 10)
}

// counter names a card's count of the time for which a limit has held its clock down.
type counter struct {
	index int
	id    smifield.ID
}

type counterReading struct {
	nanos uint64
	at    time.Time
}

// cappedCell tells how a counter rose since the last round, and so has nothing for the first.
func (s *session) cappedCell(of counter, nanos uint64) string {
	if s.counted == nil {
		s.counted = map[counter]counterReading{}
	}
	now := s.now()
	before, seen := s.counted[of]
	s.counted[of] = counterReading{nanos, now}
	switch {
	case !seen || nanos < before.nanos:
		return dash
	case of.id == smifield.HeatCappedNanos:
		return fmt.Sprint(min(nanos-before.nanos, 1))
	}
	share := float64(nanos-before.nanos) / float64(now.Sub(before.at))
	return fmt.Sprintf("%.0f", 100*min(share, 1))
}

// processesOrRefusal lists all of a card's processes, and keeps a fault for the exit code.
func (s *session) processesOrRefusal(index int) ([]smifield.Process, smifield.Code) {
	processes, refusal := s.driver.ListProcesses(index, allLists)
	if isFault(refusal) {
		s.fault = refusal
	}
	return processes, refusal
}

func (s *session) pmon(out *strings.Builder) {
	const row = "%s %10s %5s%s    %-15.15s\n"
	at := s.now()
	for _, index := range s.reachable(out) {
		processes, refusal := s.processesOrRefusal(index)
		if refusal != smifield.OK { // a row of dashes alone would pass for an idle card
			fmt.Fprintf(out, "# Unable to list the processes of GPU%d: %s\n", index, meaning(refusal))
		}
		if len(processes) == 0 {
			fmt.Fprintf(out, row, s.rowLead(at, index), dash, dash, s.cells(func(column) string { return dash }), dash)
			continue
		}
		uses := s.driver.ProcessUse(index, at.Add(-s.loop))
		for _, p := range processes {
			command := dash
			if name, found := s.nameOf(p.PID); found {
				command = path.Base(name)
			}
			use, isBusy := uses[p.PID]
			cells := s.cells(func(c column) string { return pmonCell(c, p.Bytes, opt.If(use, isBusy)) })
			fmt.Fprintf(out, row, s.rowLead(at, index), strconv.Itoa(p.PID), p.Kinds, cells, command)
		}
	}
}

// pmonCell has a dash for video engines at rest, since the driver gives 0 for those that it does not measure too.
func pmonCell(c column, bytes opt.Value[int64], noted opt.Value[smifield.Use]) string {
	use, isBusy := noted.Get()
	switch {
	case c.id == smifield.MemoryUsed && bytes.Known():
		return humanize.MiB(bytes.Or(0))
	case c.id == smifield.UtilGPU && isBusy:
		return strconv.Itoa(use.SM)
	case c.id == smifield.UtilMemory && isBusy:
		return strconv.Itoa(use.Memory)
	case c.id == smifield.UtilEncoder && use.Encoder > 0:
		return strconv.Itoa(use.Encoder)
	case c.id == smifield.UtilDecoder && use.Decoder > 0:
		return strconv.Itoa(use.Decoder)
	}
	return dash
}
