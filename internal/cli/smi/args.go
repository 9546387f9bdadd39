package smi

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	programName = "nvidia-smi"
	defaultLoop = 5 * time.Second
	seeHelp     = " Please run 'nvidia-smi -h' for help.\n\n"
)

// action is what a command line asks for.
type action int

const (
	showTable action = iota
	listGPUs
	queryGPUs
	queryProcesses
	showVersion
	showHelp
	helpGPUs
	helpProcesses
)

// request is a command line that can be answered in full.
type request struct {
	action            action
	ids               []string
	loop              time.Duration
	file              string
	fields            []smifield.Field
	noHeader, noUnits bool
}

func actionOf(flag string) (action, bool) {
	switch flag {
	case "-L", "--list-gpus":
		return listGPUs, true
	case "--query-gpu":
		return queryGPUs, true
	case "--query-compute-apps":
		return queryProcesses, true
	case "--version":
		return showVersion, true
	case "-h", "--help":
		return showHelp, true
	case "--help-query-gpu":
		return helpGPUs, true
	case "--help-query-compute-apps":
		return helpProcesses, true
	}
	return showTable, false
}

// leftToNVIDIA knows the commands and flags that only the real nvidia-smi carries out.
func leftToNVIDIA(word string) bool {
	const words = `dmon pmon topo nvlink mig vgpu drain c2c clocks daemon replay stats encodersessions fbcsessions compute-policy
		boost-slider conf-compute gpm pci power-hint power-smoothing power-profiles rusd prm soc
		-q --query -x --xml-format --dtd -u --unit -d --display -B --list-excluded-gpus -col --columns --debug
		-pm --persistence-mode -e --ecc-config -p --reset-ecc-errors -c --compute-mode --gom -r --gpu-reset -vm --virt-mode
		-lgc --lock-gpu-clocks -m --mode -rgc --reset-gpu-clocks -lmc --lock-memory-clocks -rmc --reset-memory-clocks
		-lmcd --lock-memory-clocks-deferred -rmcd --reset-memory-clocks-deferred -ac --applications-clocks
		-rac --reset-applications-clocks -pl --power-limit -sc --scope -cc --cuda-clocks -am --accounting-mode
		-caa --clear-accounted-apps --auto-boost-default --auto-boost-permission -mig --multi-instance-gpu -gtt --gpu-target-temp
		-den --dram-encryption --set-hostname --get-hostname -eow --error-on-warning -t --toggle-led`
	return strings.HasPrefix(word, "--query-") || strings.HasPrefix(word, "--help-query-") || slices.Contains(strings.Fields(words), word)
}

// Claims reports whether a whole command line is meant for nvidia-smi: by the program's name, or by a flag or
// command that ddptop lacks, with nothing before it but the flags that both have.
func Claims(args []string) bool {
	if filepath.Base(args[0]) == programName {
		return true
	}
	for rest := args[1:]; len(rest) > 0; {
		flag, _, attached := strings.Cut(rest[0], "=")
		switch flag {
		case "-i", "--id", "-l", "--loop", "--debug": // both have these, so what follows decides
			rest = rest[1:]
			if !attached && startsWithValue(rest) {
				rest = rest[1:]
			}
		case "replay": // both have one
			return false
		default:
			return slices.Contains([]string{"-L", "--list-gpus", "--format", "-f", "--filename", "-lms", "--loop-ms"}, flag) || leftToNVIDIA(flag)
		}
	}
	return false
}

func startsWithValue(args []string) bool { return len(args) > 0 && !strings.HasPrefix(args[0], "-") }

func badUsage(message string) *failure {
	return &failure{code: smifield.BadArgument, stdout: message + seeHelp}
}

func badCombination() *failure { return badUsage("Invalid combination of input arguments.") }

func (a action) isQuery() bool { return a == queryGPUs || a == queryProcesses }

// parser reads a command line, one flag at a time.
type parser struct {
	request
	rest []string // the arguments after the current flag

	flag     string
	value    string
	hasValue bool

	fieldList string
	format    string
	hasFormat bool
	// mistake is reported last, since a flag further on may be the real nvidia-smi's to judge.
	mistake *failure
}

func parse(args []string) (request, *failure) {
	p := parser{rest: args}
	for len(p.rest) > 0 {
		if failed := p.readFlag(); failed != nil {
			return p.request, failed
		}
	}
	failed := p.finish()
	return p.request, failed
}

func (p *parser) readFlag() *failure {
	p.flag, p.value, p.hasValue = strings.Cut(p.rest[0], "=")
	p.rest = p.rest[1:]
	if asked, ok := actionOf(p.flag); ok {
		p.setAction(asked)
		return nil
	}
	switch p.flag {
	case "--format":
		p.format = p.needValue()
		p.hasFormat = true
	case "-i", "--id":
		p.ids = strings.Split(p.needValue(), ",")
	case "-f", "--filename":
		p.file = p.needValue()
	case "-l", "--loop":
		p.takeValue()
		p.loop = defaultLoop
		if p.hasValue {
			p.setLoop(time.Second)
		}
	case "-lms", "--loop-ms":
		p.takeValue()
		p.setLoop(time.Millisecond)
	default:
		return unknownFlag(p.flag)
	}
	return nil
}

// takeValue takes the next argument as the flag's value, unless it has one after "=" or a flag comes next.
func (p *parser) takeValue() {
	if !p.hasValue && startsWithValue(p.rest) {
		p.value = p.rest[0]
		p.hasValue = true
		p.rest = p.rest[1:]
	}
}

func (p *parser) needValue() string {
	p.takeValue()
	if p.value == "" {
		p.mistake = badUsage("Missing value for " + p.flag + " argument.")
	}
	return p.value
}

func (p *parser) setAction(asked action) {
	if p.action != showTable && p.action != asked {
		p.mistake = badCombination()
	}
	p.action = asked
	if asked.isQuery() {
		p.fieldList = p.needValue()
	}
}

func (p *parser) setLoop(unit time.Duration) {
	count, err := strconv.ParseUint(p.value, 10, 31)
	if err != nil || count == 0 {
		p.mistake = badUsage("The value for " + p.flag + " must be a whole number above 0.")
	}
	p.loop = time.Duration(count) * unit
}

// finish checks that the flags go together.
func (p *parser) finish() *failure {
	switch {
	case p.mistake != nil:
		return p.mistake
	case !p.action.isQuery() && p.hasFormat:
		return badCombination()
	case !p.action.isQuery():
		return nil
	case !p.hasFormat:
		return badUsage(`"--format=" switch is missing.`)
	}
	if failed := p.setFields(p.fieldList); failed != nil {
		return failed
	}
	return p.setFormat(p.format)
}

func unknownFlag(flag string) *failure {
	if leftToNVIDIA(flag) {
		return unsupported(flag)
	}
	message := "ERROR: Option " + sanitize.Clean(flag) + " is not recognized. Please run 'nvidia-smi -h'.\n\n"
	return &failure{code: smifield.BadArgument, stdout: message, handOn: true}
}

func unsupported(what string) *failure {
	return &failure{
		code: smifield.NotSupported, handOn: true,
		stderr: what + " is not supported: it takes the real nvidia-smi, and there is none on PATH. See ddptop smi --help",
	}
}

func (r *request) setFields(list string) *failure {
	table := smifield.OfGPU()
	if r.action == queryProcesses {
		table = smifield.OfProcess()
	}
	var unknown *failure
	for name := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		name = strings.TrimSpace(name)
		if f, known := smifield.Find(table, name); known {
			r.fields = append(r.fields, f)
		} else if unknown == nil {
			unknown = &failure{code: smifield.BadArgument, stdout: "Field " + strconv.Quote(name) + " is not a valid field to query.\n\n"}
		}
	}
	if unknown != nil {
		// The real one knows more fields, but not ours.
		unknown.handOn = !slices.ContainsFunc(r.fields, func(f smifield.Field) bool { return f.Own })
	}
	return unknown
}

func (r *request) setFormat(list string) *failure {
	csv := false
	for option := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		option = strings.TrimSpace(option)
		switch option {
		case "csv":
			csv = true
		case "noheader":
			r.noHeader = true
		case "nounits":
			r.noUnits = true
		default:
			return badUsage("Format modifier " + strconv.Quote(option) + " is not recognized.")
		}
	}
	if !csv {
		return badUsage(`"--format=" must include csv.`)
	}
	return nil
}
