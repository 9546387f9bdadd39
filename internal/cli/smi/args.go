package smi

import (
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
	showLog
	monitorGPUs
	monitorProcesses
	showTopology
	showNVLinks
)

// request is a command line, parsed.
type request struct {
	action            action
	ids               []string
	loop              time.Duration
	file              string
	fields            []smifield.Field
	noHeader, noUnits bool
	// isPartial is set where the real nvidia-smi has more to say.
	isPartial bool
	// sections are those of -q; none means all.
	sections []string
	monitorOptions
}

func (r *request) hasOwnField() bool {
	return slices.ContainsFunc(r.fields, func(f smifield.Field) bool { return f.Own })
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
	case "-q", "--query", "-a":
		return showLog, true
	case "dmon":
		return monitorGPUs, true
	case "pmon":
		return monitorProcesses, true
	case "topo":
		return showTopology, true
	case "nvlink":
		return showNVLinks, true
	}
	return showTable, false
}

func startsWithValue(args []string) bool { return len(args) > 0 && !strings.HasPrefix(args[0], "-") }

func badUsage(message string) *failure {
	return &failure{code: smifield.BadArgument, stdout: message + seeHelp}
}

func badCombination() *failure { return badUsage("Invalid combination of input arguments.") }

func (a action) isQuery() bool { return a == queryGPUs || a == queryProcesses }

func (a action) isMonitor() bool { return a == monitorGPUs || a == monitorProcesses }

func (a action) isSubcommand() bool { return a.isMonitor() || a == showTopology || a == showNVLinks }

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
	// subcommand is its word, such as dmon, and hasMode whether topo has had its -m or nvlink its -s.
	subcommand string
	hasMode    bool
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
	if p.action.isSubcommand() {
		return p.readSubcommandFlag()
	}
	if asked, ok := actionOf(p.flag); ok {
		p.setAction(asked)
		return nil
	}
	switch p.flag {
	case "--format":
		p.format = p.needValue()
		p.hasFormat = true
	case "-d", "--display":
		return p.setSections(p.needValue())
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
	p.isPartial = asked.isSubcommand() || asked == showLog || asked == helpGPUs || asked == helpProcesses
	switch {
	case asked.isQuery():
		p.fieldList = p.needValue()
	case asked.isSubcommand():
		p.startSubcommand()
	}
}

func (p *parser) setLoop(unit time.Duration) { p.loop = time.Duration(p.needCount()) * unit }

func (p *parser) needCount() int {
	p.takeValue()
	count, err := strconv.ParseUint(p.value, 10, 31)
	if err != nil || count == 0 {
		p.mistake = badUsage("The value for " + p.flag + " must be a whole number above 0.")
	}
	return int(count)
}

// finish checks that the flags go together.
func (p *parser) finish() *failure {
	var badField *failure
	if p.action.isQuery() {
		badField = p.setFields(p.fieldList)
	}
	switch {
	case p.mistake != nil:
		return p.mistake
	case badField != nil:
		return badField
	case p.hasFormat && !p.action.isQuery(), p.sections != nil && p.action != showLog:
		return badCombination()
	case p.hasFormat:
		return p.setFormat(p.format)
	case p.action == showTopology && !p.hasMode:
		return unsupported("topo without -m")
	case p.action == showNVLinks && !p.hasMode:
		return unsupported("nvlink without -s")
	}
	return nil
}

func unknownFlag(flag string) *failure {
	if leftToNVIDIA(flag) {
		return unsupported(flag)
	}
	return unrecognised(flag)
}

func unrecognised(flag string) *failure {
	message := "ERROR: Option " + sanitize.Clean(flag) + " is not recognized. Please run 'nvidia-smi -h'.\n\n"
	return &failure{code: smifield.BadArgument, stdout: message}
}

func unsupported(what string) *failure {
	return &failure{
		code:   smifield.NotSupported,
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
	return unknown
}

func (r *request) setSections(list string) *failure {
	const others = `ECC SUPPORTED_CLOCKS PAGE_RETIREMENT ACCOUNTING ENCODER_STATS SUPPORTED_GPU_TARGET_TEMP VOLTAGE FBC_STATS
		ROW_REMAPPER RESET_STATUS GSP_FIRMWARE_VERSION POWER_SMOOTHING POWER_PROFILES`
	for name := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		name = strings.ToUpper(strings.TrimSpace(name))
		switch {
		case slices.Contains(strings.Fields(others), name):
			return unsupported("-d " + name)
		case !isSection(name):
			return badUsage("Section " + strconv.Quote(name) + " of -d is not recognized.")
		}
		r.sections = append(r.sections, name)
	}
	return nil
}

func (r *request) setFormat(list string) *failure {
	for option := range strings.SplitSeq(strings.TrimSuffix(list, ","), ",") {
		option = strings.TrimSpace(option)
		switch option {
		case "csv": // the only format
		case "noheader":
			r.noHeader = true
		case "nounits":
			r.noUnits = true
		default:
			return badUsage("Format modifier " + strconv.Quote(option) + " is not recognized.")
		}
	}
	return nil
}
