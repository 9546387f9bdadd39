package doctor

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/cli/smi"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// rounds is how often both programs are asked, in turn, since figures move while a job runs.
const rounds = 3

// answers holds each figure that a program gave, by what it is about, once a round.
type answers map[string][]string

func (a answers) add(about, value string) { a[about] = append(a[about], value) }

// program answers nvidia-smi's arguments.
type program func(args ...string) string

func (e Exam) compare(ctx context.Context, slowDriver bool, look func() (sample.Sample, bool)) error {
	e.section("Against nvidia-smi")
	path, env := smi.Real()
	if path == "" {
		e.fact("program", "none is on PATH, so nothing was compared")
		return nil
	}
	e.fact("program", path)
	if slowDriver {
		e.fact("result", "the driver is too slow to give both the same moment, so nothing was compared")
		return nil
	}
	nvidiaSMI := e.realProgram(ctx, path, env)
	ddptop := e.ownProgram(ctx)
	fields := sharedFields(nvidiaSMI)
	ours, theirs := answers{}, answers{}
	for range rounds {
		theirs.addQueries(nvidiaSMI, fields)
		theirs.addFiguresOfView(nvidiaSMI)
		ours.addQueries(ddptop, fields)
		s, answered := look()
		if !answered {
			return monitor.ErrNoAnswer
		}
		ours.addView(s)
	}
	if len(theirs) == 0 {
		e.fact("result", "it gave no figures, so nothing was compared")
		return ctx.Err()
	}
	e.tellDifferences(ours, theirs)
	return ctx.Err()
}

func (e Exam) realProgram(ctx context.Context, path string, env []string) program {
	return func(args ...string) string {
		ctx, cancel := context.WithTimeout(ctx, e.Timeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Env = env
		cmd.WaitDelay = time.Second
		said, _ := cmd.Output()
		return string(said)
	}
}

func (e Exam) ownProgram(ctx context.Context) program {
	return func(args ...string) string {
		var said strings.Builder
		smi.Command{Stdout: &said, Stderr: io.Discard, Timeout: e.Timeout, NeverHandOn: true}.Run(ctx, args)
		return said.String()
	}
}

func (e Exam) tellDifferences(ours, theirs answers) {
	all := maps.Clone(theirs)
	maps.Copy(all, ours)
	var differing []string
	for _, about := range slices.Sorted(maps.Keys(all)) {
		if !agree(ours[about], theirs[about]) {
			differing = append(differing, about)
		}
	}
	e.fact("result", fmt.Sprintf("%d of %s differ", len(differing), humanize.Count(len(all), "figure")))
	for _, about := range differing {
		line := fmt.Sprintf("  %s: ddptop %s, nvidia-smi %s", about, spell(ours[about]), spell(theirs[about]))
		_, _ = fmt.Fprintln(e.Out, sanitize.Clean(line))
	}
}

func spell(values []string) string {
	if len(values) == 0 {
		return "nothing"
	}
	return strings.Join(slices.Compact(slices.Clone(values)), " then ")
}

const csvFormat = "--format=csv,noheader"

// sharedFields leaves out what an older nvidia-smi refuses.
func sharedFields(nvidiaSMI program) []string {
	var fields []string
	for _, f := range smifield.OfGPU() {
		if name := f.Spellings()[0]; !f.Own && name != "timestamp" {
			fields = append(fields, name)
		}
	}
	refusal := regexp.MustCompile(`Field "([^"]+)" is not a valid field`)
	for {
		refused := refusal.FindStringSubmatch(nvidiaSMI("--query-gpu="+strings.Join(fields, ","), csvFormat))
		if refused == nil || !slices.Contains(fields, refused[1]) {
			return fields
		}
		fields = slices.DeleteFunc(fields, func(name string) bool { return name == refused[1] })
	}
}

func rowsOf(csv string, columns int) [][]string {
	var rows [][]string
	for line := range strings.Lines(csv) {
		if cells := strings.Split(strings.TrimSpace(line), ", "); len(cells) == columns {
			rows = append(rows, cells)
		}
	}
	return rows
}

func (a answers) addQueries(run program, fields []string) {
	for _, cells := range rowsOf(run("--query-gpu=index,"+strings.Join(fields, ","), csvFormat), len(fields)+1) {
		for i, name := range fields {
			a.add("GPU "+cells[0]+" query "+name, cells[i+1])
		}
	}
	for _, cells := range rowsOf(run("--query-compute-apps=gpu_bus_id,pid,used_memory", csvFormat), 3) {
		a.add(cells[0]+" query pid "+cells[1], cells[2])
	}
	for i, line := range slices.Collect(strings.Lines(run("-L"))) {
		a.add(fmt.Sprint("-L line ", i+1), strings.TrimRight(line, "\n"))
	}
}

// addFiguresOfView asks nvidia-smi for what addView takes from a Sample: the figures of the live view.
func (a answers) addFiguresOfView(run program) {
	known := func(about, cell string) {
		if strings.HasSuffix(cell, " MiB") || strings.HasSuffix(cell, " MHz") {
			a.add(about, cell)
		}
	}
	for _, cells := range rowsOf(run("--query-gpu=index,memory.total,memory.used,memory.free,clocks.sm", csvFormat), 5) {
		for i, name := range []string{"memory total", "memory used", "memory free", "SM clock"} {
			known("GPU "+cells[0]+" "+name, cells[i+1])
		}
	}
	for _, cells := range rowsOf(run("--query-compute-apps=gpu_bus_id,pid,used_memory", csvFormat), 3) {
		known(cells[0]+" memory of pid "+cells[1], cells[2])
	}
}

func (a answers) addView(s sample.Sample) {
	known := func(about string, bytes opt.Value[int64]) {
		if bytes.Known() {
			a.add(about, humanize.MiB(bytes.Or(0))+" MiB")
		}
	}
	for _, g := range s.GPUs {
		prefix := fmt.Sprint("GPU ", g.Index, " memory ")
		known(prefix+"total", g.TotalBytes)
		known(prefix+"used", g.UsedBytes)
		known(prefix+"free", g.FreeBytes)
		if mhz, ok := g.SMClockMHz.Get(); ok {
			a.add(fmt.Sprint("GPU ", g.Index, " SM clock"), fmt.Sprint(mhz, " MHz"))
		}
		for _, row := range g.Rows {
			if row.Kinds.Computes() {
				known(fmt.Sprint(g.BusID, " memory of pid ", row.PID), row.Bytes)
			}
		}
	}
}

// agree asks for one equal answer. Of a figure that moved meanwhile, it asks only that the two ranges are no
// further apart than they are wide.
func agree(ours, theirs []string) bool {
	if slices.ContainsFunc(ours, func(value string) bool { return slices.Contains(theirs, value) }) {
		return true
	}
	a, b := numbersOf(ours), numbersOf(theirs)
	if len(a) == 0 || len(b) == 0 {
		return len(ours)+len(theirs) < rounds // a process that came or went
	}
	movement := slices.Max(a) - slices.Min(a) + slices.Max(b) - slices.Min(b)
	gap := max(slices.Min(a)-slices.Max(b), slices.Min(b)-slices.Max(a))
	return movement > 0 && gap <= movement
}

func numbersOf(values []string) []float64 {
	var numbers []float64
	for _, value := range values {
		if number, err := strconv.ParseFloat(humanize.First(value), 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
