package smi

import (
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

func TestLogKeepsItsColumnsAndOrder(t *testing.T) {
	const want = `
==============NVSMI LOG==============

Timestamp                                              : Mon Mar  2 22:00:01 2026
Driver Version                                         : 590.10.02
CUDA Version                                           : 13.1

Attached GPUs                                          : 1
GPU 00000000:3B:00.0
    Utilization
        GPU                                            : 8 %
        Memory                                         : N/A
        Encoder                                        : N/A
        Decoder                                        : N/A
        JPEG                                           : N/A
        OFA                                            : N/A
    Processes
        GPU instance ID                   : N/A
        Compute instance ID               : N/A
        Process ID                        : 77
            Type                          : C+G
            Name                          : N/A
            Used GPU Memory               : N/A

`
	d := workstation()
	d.processes = d.processes[1:]
	d.processes[0].ComputeInstance.Code = smifield.NotSupported
	for _, args := range []string{"-q -d PIDS,UTILIZATION", "--display=Utilization,pids -a", "--query -i 0 -d pids -d utilization"} {
		if got := output(t, d, args); got != want {
			t.Errorf("%s:\n%s", args, got)
		}
	}
}

func TestLogSaysWhyAFigureIsMissing(t *testing.T) {
	d := workstation()
	d.processes = nil
	d.refusal = smifield.NoPermission
	log := strings.Join(strings.Fields(output(t, d, "-q")), " ")
	for _, want := range []string{
		"VBIOS Version : Insufficient Permissions", "SM : Unknown Error", "Memory Current Temp : N/A", "Auto Boost : N/A",
		"Default Applications Clocks Graphics : Requested functionality has been deprecated", "Processes : Insufficient Permissions",
		"GPU Current Temp : 71 C", "SW Power Cap : Active", "Current Power Limit : 600.00 W",
	} {
		if !strings.Contains(log, want) {
			t.Errorf("no %q in %s", want, log)
		}
	}
}

func TestLogNamesOnlyFieldsThatExist(t *testing.T) {
	for _, section := range logSections() {
		for _, line := range section.lines {
			if !line.isHeading && line.field == (smifield.Field{}) {
				t.Errorf("%q has no field", line.label)
			}
		}
	}
}
