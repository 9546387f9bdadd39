package smi

import (
	"fmt"
	"strings"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

// Scripts look for "NVIDIA System Management" in this.
const usage = `ddptop's stand-in for the read-only part of nvidia-smi, the NVIDIA System Management Interface.

Usage: ddptop smi [OPTION]...    or, through a link: nvidia-smi [OPTION]...

    <no arguments>                    The classic table.
    -L,   --list-gpus                 A line for each GPU and MIG device.
          --query-gpu=FIELDS          A row for each GPU; --help-query-gpu has the fields.
          --query-compute-apps=FIELDS A row for each process on each GPU; --help-query-compute-apps has the
                                      fields. ddptop adds gpu_index, job, rank, local_rank and stray.
    -q,   --query                     Each GPU at length.
          --version                   The versions of the driver, NVML and CUDA.
    -h,   --help                      This text.

          --format=csv[,noheader][,nounits]
                                      For --query-gpu and --query-compute-apps; csv by default.
    -d,   --display=SECTIONS          For -q: MEMORY, UTILIZATION, TEMPERATURE, POWER, CLOCK, PIDS,
                                      PERFORMANCE, COMPUTE.
    -i,   --id=GPUS                   Only these, by index, UUID, bus id or serial number.
    -l,   --loop[=SECONDS]            Repeat until Ctrl-C, by default every 5 seconds.
    -lms, --loop-ms=MILLISECONDS      The same, in milliseconds.
    -f,   --filename=FILE             Write to this file, in place of what it holds.

    dmon, pmon                        A row for each GPU, or each process, every second. With -i, -f and:
        -c, --count=ROUNDS            Stop after so many.
        -d, --delay=SECONDS           The time between rounds.
        -s, --select=LETTERS          u use, m memory; for dmon also p power and heat, c clocks,
                                      v time held back, e errors, t PCIe traffic.
        -o, --options=LETTERS         D date, T time.
    topo -m                           How the GPUs are joined.
    nvlink -s [-i GPUS]               The speed of each NVLink.

If the real nvidia-smi is on PATH, it gets -q, dmon, pmon, topo, nvlink, --help-query-*, and all that
is not listed here, such as a further field or a flag that changes a GPU.
`

// help returns nothing for an action that needs the driver.
func help(a action) string {
	switch a {
	case showHelp:
		return usage
	case helpGPUs:
		return describe("--query-gpu", smifield.OfGPU())
	case helpProcesses:
		return describe("--query-compute-apps", smifield.OfProcess())
	}
	return ""
}

// describe keeps nvidia-smi's layout, from which exporters learn the fields: a blank line, then names in quotes.
func describe(flag string, fields []smifield.Field) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Fields that can be given to %q:\n\n", flag)
	for _, f := range fields {
		about := f.About
		if f.Own {
			about += " Only ddptop has this field."
		}
		fmt.Fprintf(&out, "\"%s\"\n%s\n\n", strings.Join(f.Spellings(), `" or "`), about)
	}
	return out.String()
}
