package figure

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// ID names a figure.
type ID int

// The figures.
const (
	HostCPU ID = iota
	HostRAMUsed
	HostRAMTotal
	GPUMemoryUsed
	GPUMemoryFree
	GPUMemoryTotal
	GPUUtilization
	GPUTemperature
	GPUPower
	GPUFan
	GPUSMClock
	GPUPCIeTraffic
	GPUNVLinkTraffic
	GPUPCIeGeneration
	GPUPCIeWidth
	GPUNVLinksUp
	RankMemory
	RankStray
	RankUtilization
	RankCPU
	RankHostRAM
	RankRAMUsed
	RankRAMLimit
	RankShmUsed
	RankShmSize
	JobEpoch
	JobStep
	JobStepTime
)

// Buckets of history for each doubling of age.
const (
	coarse = 32
	medium = 64
	fine   = 256
)

// Recordings, scripts and alerts depend on the columns and the metrics here, so none of them may change.
// Column 6 of a GPU's row holds its clock reasons, which are a set and no figure. Columns 8, 14 and 15 hold means.
var table = [...]Figure{
	HostCPU: {
		Title: "CPU", Unit: Percent, RecordingColumn: opt.Of(0), Detail: coarse,
		host: func(l *sample.Load) Field { return narrow(&l.CPUPercent) },
	},
	HostRAMUsed: {
		Title: "RAM", Unit: Bytes, Recalled: Peak, RecordingColumn: opt.Of(1), Detail: coarse,
		host: func(l *sample.Load) Field { return wide(&l.RAMUsedBytes) },
	},
	HostRAMTotal: {
		Title: "Total RAM", Unit: Bytes, RecordingColumn: opt.Of(2),
		host: func(l *sample.Load) Field { return wide(&l.RAMTotalBytes) },
	},
	GPUMemoryUsed: {
		Title: "Used memory", Unit: Bytes, Recalled: Peak, RecordingColumn: opt.Of(0), Detail: coarse,
		Metric: Metric{"gpu_memory_used_bytes", "Used GPU memory, as nvidia-smi counts it."},
		gpu:    func(g *sample.GPU) Field { return wide(&g.UsedBytes) },
	},
	GPUMemoryFree: {
		Title: "Free memory", Unit: Bytes, Recalled: Trough, RecordingColumn: opt.Of(1), Detail: coarse, thinBy: usedMemory,
		gpu: func(g *sample.GPU) Field { return wide(&g.FreeBytes) },
	},
	GPUMemoryTotal: {
		Title: "Total memory", Unit: Bytes,
		Metric: Metric{"gpu_memory_total_bytes", "Total GPU memory."},
		gpu:    func(g *sample.GPU) Field { return wide(&g.TotalBytes) },
	},
	GPUUtilization: {
		Title: "Utilisation", Unit: Percent, RecordingColumn: opt.Of(2), Detail: coarse, thinBy: load,
		Metric: Metric{"gpu_utilization_ratio", "Share of time in which any kernel ran."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.UtilPercent) },
	},
	GPUTemperature: {
		Title: "Temperature", Unit: Celsius, RecordingColumn: opt.Of(3), Detail: coarse,
		CSV:    CSVColumn{15, "temperature_celsius"},
		Metric: Metric{"gpu_temperature_celsius", "Temperature of the GPU."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.TemperatureC) },
	},
	GPUPower: {
		Title: "Power", Unit: MilliWatts, RecordingColumn: opt.Of(4), Detail: coarse, thinBy: load,
		CSV:    CSVColumn{14, "power_watts"},
		Metric: Metric{"gpu_power_watts", "Power that the card draws."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.PowerMilliW) },
	},
	GPUFan: {
		Title: "Fan", Unit: Percent, RecordingColumn: opt.Of(5), Detail: coarse,
		gpu: func(g *sample.GPU) Field { return narrow(&g.FanPercent) },
	},
	GPUSMClock: {
		Title: "SM clock", Unit: MegaHertz, RecordingColumn: opt.Of(7), Detail: coarse,
		CSV:    CSVColumn{10, "sm_clock_mhz"},
		Metric: Metric{"gpu_sm_clock_hertz", "Clock of the streaming multiprocessors."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.SMClockMHz) },
	},
	GPUPCIeTraffic: {
		Title: "PCIe traffic", Unit: BytesPerSecond, RecordingColumn: opt.Of(12), Detail: coarse, grain: sample.MiB,
		CSV:    CSVColumn{23, "pcie_bytes_per_second"},
		Metric: Metric{"gpu_pcie_bytes_per_second", "What the card sends and receives over PCIe."},
		gpu:    func(g *sample.GPU) Field { return wide(&g.PCIeBytesPerSecond) },
	},
	GPUNVLinkTraffic: {
		Title: "NVLink traffic", Unit: BytesPerSecond, RecordingColumn: opt.Of(13), Detail: coarse, grain: sample.MiB,
		CSV:    CSVColumn{24, "nvlink_bytes_per_second"},
		Metric: Metric{"gpu_nvlink_bytes_per_second", "What the card sends and receives over all its NVLinks."},
		gpu:    func(g *sample.GPU) Field { return wide(&g.NVLinkBytesPerSecond) },
	},
	GPUPCIeGeneration: {
		Title: "PCIe generation", Unit: Count, Recalled: Peak, RecordingColumn: opt.Of(9), Detail: coarse, thinBy: load,
		Metric: Metric{"gpu_pcie_generation", "Generation of the PCIe link. An idle card lowers it."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.PCIe.Generation) },
	},
	GPUPCIeWidth: {
		Title: "PCIe width", Unit: Count, Recalled: Peak, RecordingColumn: opt.Of(10), Detail: coarse, thinBy: load,
		Metric: Metric{"gpu_pcie_width", "Lanes of the PCIe link."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.PCIe.Width) },
	},
	GPUNVLinksUp: {
		Title: "NVLinks up", Unit: Count, Recalled: Trough, RecordingColumn: opt.Of(11), Detail: coarse,
		Metric: Metric{"gpu_nvlinks_up", "NVLinks that are up."},
		gpu:    func(g *sample.GPU) Field { return narrow(&g.NVLinks.Up) },
	},
	RankMemory: {
		Title: "GPU memory", Unit: Bytes, Recalled: Peak, Detail: fine,
		CSV:    CSVColumn{8, "memory_mib"},
		Metric: Metric{"rank_memory_bytes", "Memory that a rank holds on its own GPUs."},
		rank:   func(r *RankFigures) Field { return wide(&r.Bytes) },
	},
	RankStray: {
		Title: "Stray memory", Unit: Bytes, Recalled: Peak, Detail: coarse,
		CSV:    CSVColumn{9, "stray_mib"},
		Metric: Metric{"rank_stray_bytes", "Memory that a rank and its workers hold on other GPUs."},
		rank:   func(r *RankFigures) Field { return wide(&r.StrayBytes) },
	},
	RankUtilization: {
		Title: "Utilisation", Unit: Percent, Detail: medium,
		CSV:    CSVColumn{11, "utilization_percent"},
		Metric: Metric{"rank_utilization_ratio", "Mean utilisation of a rank's GPU over the last minute."},
		rank:   func(r *RankFigures) Field { return narrow(&r.UtilPercent) },
	},
	RankCPU: {
		Title: "CPU", Unit: Percent, Detail: coarse,
		CSV:    CSVColumn{12, "cpu_percent"},
		Metric: Metric{"rank_cpu_ratio", "CPU time of a rank and its workers for each second. 1 is one core."},
		rank:   func(r *RankFigures) Field { return narrow(&r.CPUPercent) },
	},
	RankHostRAM: {
		Title: "Host RAM", Unit: Bytes, Recalled: Peak, Detail: medium,
		CSV:    CSVColumn{13, "host_ram_mib"},
		Metric: Metric{"rank_host_ram_bytes", "RAM of a rank and its workers, with shared pages counted once."},
		rank:   func(r *RankFigures) Field { return wide(&r.HostRAMBytes) },
	},
	RankRAMUsed: {
		Title: "RAM in use", Unit: Bytes, Recalled: Peak, Detail: medium,
		CSV:    CSVColumn{19, "ram_used_mib"},
		Metric: Metric{"rank_ram_used_bytes", "RAM that counts against a rank's limit, without page cache. Ranks with one limit repeat it."},
		rank:   func(r *RankFigures) Field { return wide(&r.RAMUsedBytes) },
	},
	RankRAMLimit: {
		Title: "RAM limit", Unit: Bytes, Recalled: Peak, Detail: coarse,
		CSV:    CSVColumn{20, "ram_limit_mib"},
		Metric: Metric{"rank_ram_limit_bytes", "The limit of a rank's cgroup, or else the RAM of its host."},
		rank:   func(r *RankFigures) Field { return wide(&r.RAMLimitBytes) },
	},
	RankShmUsed: {
		Title: "Used /dev/shm", Unit: Bytes, Recalled: Peak, Detail: coarse,
		CSV:    CSVColumn{21, "shm_used_mib"},
		Metric: Metric{"rank_shm_used_bytes", "Used part of /dev/shm, as a rank sees it."},
		rank:   func(r *RankFigures) Field { return wide(&r.ShmUsedBytes) },
	},
	RankShmSize: {
		Title: "Size of /dev/shm", Unit: Bytes, Recalled: Peak, Detail: coarse,
		CSV:    CSVColumn{22, "shm_size_mib"},
		Metric: Metric{"rank_shm_size_bytes", "Size of /dev/shm, as a rank sees it."},
		rank:   func(r *RankFigures) Field { return wide(&r.ShmSizeBytes) },
	},
	JobEpoch: {
		Title: "Epoch", Unit: Count, Recalled: Peak, Detail: fine,
		CSV:    CSVColumn{16, "epoch"},
		Metric: Metric{"job_epoch", "The epoch that a job last printed."},
		job:    func(j *JobFigures) Field { return narrow(&j.Epoch) },
	},
	JobStep: {
		Title: "Step", Unit: Count, Recalled: Peak, Detail: fine,
		CSV:    CSVColumn{17, "step"},
		Metric: Metric{"job_step", "The step that a job last printed."},
		job:    func(j *JobFigures) Field { return narrow(&j.Step) },
	},
	JobStepTime: {
		Title: "Time per step", Unit: MicroSeconds, Detail: medium,
		CSV:    CSVColumn{18, "step_ms"},
		Metric: Metric{"job_step_seconds", "The time that a step of a job takes."},
		job:    func(j *JobFigures) Field { return wide(&j.StepMicros) },
	},
}

// usedMemory keeps used and free memory from one moment, so that they still add up.
func usedMemory(g *sample.GPU) opt.Value[int64] { return g.UsedBytes }

// load keeps utilisation, power and the PCIe link from one moment. Taken apart, a job that works in bursts could
// seem to spin, or to work over the link of an idle card.
func load(g *sample.GPU) opt.Value[int64] {
	return opt.If(int64(g.UtilPercent.Or(1))*int64(g.PowerMilliW.Or(1)), g.UtilPercent.Known() || g.PowerMilliW.Known())
}
