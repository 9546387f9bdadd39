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
		case "-i", "--id", "-l", "--loop":
			if rest = rest[1:]; !attached && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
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

func badUsage(message string) *failure {
	return &failure{code: smifield.BadArgument, stdout: message + seeHelp}
}

func badCombination() *failure { return badUsage("Invalid combination of input arguments.") }

func parse(args []string) (request, *failure) {
	var r request
	var fields, format string
	hasFormat := false
	var mistake *failure // reported last, since a flag further on may be the real nvidia-smi's to judge
	for len(args) > 0 {
		flag, value, attached := strings.Cut(args[0], "=")
		args = args[1:]
		takeValue := func() string {
			if !attached && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
				value, args, attached = args[0], args[1:], true
			}
			return value
		}
		needValue := func() string {
			if takeValue() == "" {
				mistake = badUsage("Missing value for " + flag + " argument.")
			}
			return value
		}
		switch asked, isAction := actionOf(flag); {
		case isAction:
			if r.action != showTable && r.action != asked {
				mistake = badCombination()
			}
			if r.action = asked; asked == queryGPUs || asked == queryProcesses {
				fields = needValue()
			}
		case flag == "--format":
			format, hasFormat = needValue(), true
		case flag == "-i" || flag == "--id":
			r.ids = strings.Split(needValue(), ",")
		case flag == "-f" || flag == "--filename":
			r.file = needValue()
		case flag == "-l" || flag == "--loop" || flag == "-lms" || flag == "--loop-ms":
			unit := time.Second
			if strings.HasSuffix(flag, "ms") {
				unit = time.Millisecond
			}
			count, err := strconv.ParseUint(takeValue(), 10, 31)
			if r.loop = time.Duration(count) * unit; !attached && unit == time.Second {
				r.loop = defaultLoop
			} else if err != nil || count == 0 {
				mistake = badUsage("The value for " + flag + " must be a whole number above 0.")
			}
		case leftToNVIDIA(flag):
			return r, unsupported(flag)
		default:
			message := "ERROR: Option " + sanitize.Clean(flag) + " is not recognized. Please run 'nvidia-smi -h'.\n\n"
			return r, &failure{code: smifield.BadArgument, stdout: message, handOn: true}
		}
	}
	switch isQuery := r.action == queryGPUs || r.action == queryProcesses; {
	case mistake != nil:
		return r, mistake
	case !isQuery && hasFormat:
		return r, badCombination()
	case !isQuery:
		return r, nil
	case !hasFormat:
		return r, badUsage(`"--format=" switch is missing.`)
	}
	if f := r.setFields(fields); f != nil {
		return r, f
	}
	return r, r.setFormat(format)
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
		switch option = strings.TrimSpace(option); option {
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
