package smi

import (
	"path/filepath"
	"slices"
	"strings"
)

// leftToNVIDIA knows the commands and flags that only the real nvidia-smi carries out.
func leftToNVIDIA(word string) bool {
	const words = `mig vgpu drain c2c clocks daemon replay stats encodersessions fbcsessions compute-policy
		boost-slider conf-compute gpm pci power-hint power-smoothing power-profiles rusd prm soc
		-x --xml-format --dtd -u --unit -B --list-excluded-gpus -col --columns --debug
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
		case "replay", "-h", "--help", "--version": // both have these
			return false
		case "--format", "-f", "--filename", "-lms", "--loop-ms", "-d", "--display":
			return true
		default:
			_, isAction := actionOf(flag)
			return isAction || leftToNVIDIA(flag)
		}
	}
	return false
}
