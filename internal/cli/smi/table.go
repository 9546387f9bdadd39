package smi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// The table is that of driver 590, whatever the driver. Scripts match its words and cut it by columns.
const (
	plainRule = "+-----------------------------------------------------------------------------------------+\n"
	cardRule  = "+-----------------------------------------+------------------------+----------------------+\n"
	sliceRule = "+------------------+----------------------------------+-----------+-----------------------+\n"

	cardHeading = cardRule +
		"| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |\n" +
		"| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |\n" +
		"|                                         |                        |               MIG M. |\n" +
		"|=========================================+========================+======================|\n"

	sliceHeading = "\n" + plainRule +
		"| MIG devices:                                                                            |\n" + sliceRule +
		"| GPU  GI  CI  MIG |              Shared Memory-Usage |        Vol|        Shared         |\n" +
		"|      ID  ID  Dev |                Shared BAR1-Usage | SM     Unc| CE ENC  DEC  OFA  JPG |\n" +
		"|                  |                                  |        ECC|                       |\n" +
		"|==================+==================================+===========+=======================|\n"

	processHeading = "\n" + plainRule +
		"| Processes:                                                                              |\n" +
		"|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |\n" +
		"|        ID   ID                                                               Usage      |\n" +
		"|=========================================================================================|\n"

	cardNameWidth    = 30
	processNameWidth = 36
	ellipsis         = "..."

	allLists = sample.Compute | sample.MPSClient | sample.Graphics
)

func (s *session) table(out *strings.Builder) {
	indexes := s.reachable(out)
	release, cuda := s.driver.Versions()
	fmt.Fprintf(out, "%s       \n%s", s.now().Format(time.ANSIC), plainRule)
	fmt.Fprintf(out, "| NVIDIA-SMI %-22s Driver Version: %-14[1]s CUDA Version: %-8s |\n%s", orNA(release), orNA(cuda), cardHeading)
	var sliced []int
	for _, index := range indexes {
		hasMIG := s.writeCard(out, index)
		if hasMIG {
			sliced = append(sliced, index)
		}
	}
	section := func(heading, empty string, of []int, writeRows func(*strings.Builder, int)) (hasRows bool) {
		out.WriteString(heading)
		before := out.Len()
		for _, index := range of {
			writeRows(out, index)
		}
		if out.Len() > before {
			return true
		}
		fmt.Fprintf(out, "|  %-87s|\n%s", empty, plainRule)
		return false
	}
	if len(sliced) > 0 {
		section(sliceHeading, "No MIG devices found", sliced, s.writeSlices)
	}
	hasProcesses := section(processHeading, "No running processes found", indexes, s.writeProcesses)
	if hasProcesses {
		out.WriteString(plainRule)
	}
}

// figure spells a number for the table, which has no room for why one is missing.
func figure(r smifield.Reading, unit string) string {
	switch {
	case isFault(r.Code):
		return "ERR!"
	case r.Code != smifield.OK:
		return notAvailable
	case unit == "MiB":
		return humanize.MiB(int64(r.Number)) + unit
	case unit == "W":
		r.Number /= 1000
	}
	return strconv.FormatUint(r.Number, 10) + unit
}

func (s *session) writeCard(out *strings.Builder, index int) (sliced bool) {
	ids := []smifield.ID{
		smifield.Name, smifield.Persistence, smifield.BusID, smifield.DisplayActive, smifield.ECCMode, smifield.ECCUncorrected,
		smifield.Fan, smifield.Temperature, smifield.PState, smifield.PowerDraw, smifield.PowerEnforced,
		smifield.MemoryUsed, smifield.MemoryTotal, smifield.UtilGPU, smifield.ComputeMode, smifield.MIGMode,
	}
	readings := s.driver.Attributes(index, ids...)
	of := func(id smifield.ID) smifield.Reading { return readings[slices.Index(ids, id)] }
	enabled := smifield.Reading{Number: 1}
	sliced = of(smifield.MIGMode) == enabled

	name := []rune(orNA(of(smifield.Name).Text))
	if len(name) > cardNameWidth {
		name = append(name[:cardNameWidth-len(ellipsis)], []rune(ellipsis)...)
	}
	ecc := figure(of(smifield.ECCUncorrected), "")
	if mode := oneOf(of(smifield.ECCMode), "Off", "On"); mode == "Off" || sliced { // slices have counts of their own
		ecc = mode
	}
	fmt.Fprintf(out, "| %3d  %-30s %-3s | %18s %3s | %20s |\n", index, string(name), oneOf(of(smifield.Persistence), "Off", "On"),
		orNA(of(smifield.BusID).Text), oneOf(of(smifield.DisplayActive), "Off", "On"), ecc)

	memory := fmt.Sprintf("%10s / %9s", figure(of(smifield.MemoryUsed), "MiB"), figure(of(smifield.MemoryTotal), "MiB"))
	if of(smifield.MemoryTotal).Code == smifield.NotSupported {
		memory = "Not Supported"
	}
	level := bareCell(smifield.Field{Form: smifield.Level}, of(smifield.PState))
	if of(smifield.PState).Code != smifield.OK {
		level = figure(of(smifield.PState), "")
	}
	fmt.Fprintf(out, "|%4s %5s %5s %15s / %5s | %-22s | %7s %12s |\n", figure(of(smifield.Fan), "%"), figure(of(smifield.Temperature), "C"),
		level, figure(of(smifield.PowerDraw), "W"), figure(of(smifield.PowerEnforced), "W"), memory, figure(of(smifield.UtilGPU), "%"),
		oneOf(of(smifield.ComputeMode), "Default", "E. Thread", "Prohibited", "E. Process"))
	fmt.Fprintf(out, "|%41s|%24s| %20s |\n%s", "", "", oneOf(of(smifield.MIGMode), "Disabled", "Enabled"), cardRule)
	return sliced
}

func (s *session) writeSlices(out *strings.Builder, index int) {
	for _, m := range s.driver.Slices(index, true) {
		fmt.Fprintf(out, "| %2d %4s %3s %3d  | %18s / %8s    |%3s %6s |%3s %3s %4s %4s %4s |\n",
			index, figure(m.GPUInstance, ""), figure(m.ComputeInstance, ""), m.Device, figure(m.UsedBytes, "MiB"), figure(m.TotalBytes, "MiB"),
			figure(m.SMs, ""), figure(m.UncorrectedECC, ""),
			figure(m.CopyEngines, ""), figure(m.Encoders, ""), figure(m.Decoders, ""), figure(m.OFA, ""), figure(m.JPEG, ""))
		fmt.Fprintf(out, "|%18s| %18s / %8s    |%11s|%23s|\n%s",
			"", figure(m.BAR1UsedBytes, "MiB"), figure(m.BAR1TotalBytes, "MiB"), "", "", sliceRule)
	}
}

func (s *session) writeProcesses(out *strings.Builder, index int) {
	processes, _ := s.driver.ListProcesses(index, allLists)
	for _, p := range processes {
		text, found := s.nameOf(p.PID)
		if !found {
			text = "[" + meaning(smifield.NotFound) + "]"
		}
		name := []rune(strings.ReplaceAll(text, "|", "?")) // a bar would end the row for whatever reads it
		if len(name) > processNameWidth {
			name = append([]rune(ellipsis), name[len(name)-processNameWidth+len(ellipsis):]...)
		}
		instances := "  N/A  N/A"
		if id, sliced := p.Instance.Get(); sliced { // nvidia-smi sets numbers one column further left
			instances = fmt.Sprintf("%4d %4s ", id, figure(p.ComputeInstance, ""))
		}
		fmt.Fprintf(out, "| %4d %s %15d %6s   %-36s %9s |\n", index, instances, p.PID, p.Kinds, string(name), figure(readingOf(p.Bytes), "MiB"))
	}
}
