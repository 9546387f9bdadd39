// Package jsondoc is ddptop's JSON. Scripts depend on it: fields may be added, but never renamed or removed.
package jsondoc

import (
	"time"
)

const schemaVersion = 1

// Document is one look, or a report on a span of time.
type Document struct {
	Schema         int            `json:"schema"`
	Time           time.Time      `json:"time"`
	Simulated      bool           `json:"simulated"`
	Hosts          []host         `json:"hosts"`
	GPUs           []gpu          `json:"gpus"`
	Jobs           []Job          `json:"jobs"`
	OtherProcesses []otherProcess `json:"other_processes"`
	Findings       []Finding      `json:"findings"`
	// Notes says which parts of ddptop have failed, and what a report assumed or skipped.
	Notes []string `json:"notes"`
}

type host struct {
	Name      string     `json:"name"`
	Driver    *string    `json:"driver"`
	SampledAt *time.Time `json:"sampled_at"`
	Error     *string    `json:"error"`
	Limits    []string   `json:"limits"`
	CPUs      *int       `json:"cpus"`
}

type gpu struct {
	Host               string   `json:"host"`
	Index              int      `json:"index"`
	UUID               *string  `json:"uuid"`
	Name               *string  `json:"name"`
	BusID              *string  `json:"bus_id"`
	MemoryTotalBytes   *int64   `json:"memory_total_bytes"`
	MemoryUsedBytes    *int64   `json:"memory_used_bytes"`
	MemoryFreeBytes    *int64   `json:"memory_free_bytes"`
	UtilizationPercent *int     `json:"utilization_percent"`
	TemperatureCelsius *int     `json:"temperature_celsius"`
	PowerWatts         *float64 `json:"power_watts"`
	PowerCapWatts      *float64 `json:"power_cap_watts"`
	FanPercent         *int     `json:"fan_percent"`
	SMClockMHz         *int     `json:"sm_clock_mhz"`
	links
	Error *string `json:"error"`
}

// Job is one of a Document's jobs. --on-end's command also gets a lone process in this form.
type Job struct {
	ID             string    `json:"id"`
	Label          string    `json:"label"`
	Launcher       string    `json:"launcher"`
	LauncherPID    *int      `json:"launcher_pid"`
	User           *string   `json:"user"`
	Command        *string   `json:"command"`
	Container      *string   `json:"container"`
	SlurmJobID     *string   `json:"slurm_job_id"`
	WorldSize      *int      `json:"world_size"`
	Attempt        int       `json:"attempt"`
	State          string    `json:"state"`
	StartedAt      time.Time `json:"started_at"`
	End            *end      `json:"end"`
	PeakStrayBytes *int64    `json:"peak_stray_bytes"`
	Previous       *run      `json:"previous"`
	Progress       *progress `json:"progress"`
	Output         *output   `json:"output"`
	Energy         *energy   `json:"energy"`
	Epochs         []epoch   `json:"epochs"`
	Ranks          []rank    `json:"ranks"`
}

type run struct {
	ID             string `json:"id"`
	PeakBytes      int64  `json:"peak_bytes"`
	PeakStrayBytes *int64 `json:"peak_stray_bytes"`
	// SecondsPerStep is null while no pace is known.
	SecondsPerStep *float64 `json:"seconds_per_step"`
}

type rank struct {
	Host           string `json:"host"`
	Rank           int    `json:"rank"`
	LocalRank      *int   `json:"local_rank"`
	PID            *int   `json:"pid"`
	RankInferred   bool   `json:"rank_inferred"`
	PIDInferred    bool   `json:"pid_inferred"`
	Gone           bool   `json:"gone"`
	GPUs           []int  `json:"gpus"`
	MemoryBytes    *int64 `json:"memory_bytes"`
	PeakBytes      *int64 `json:"peak_bytes"`
	StrayBytes     *int64 `json:"stray_bytes"`
	PeakStrayBytes *int64 `json:"peak_stray_bytes"`
	SMPercent      *int   `json:"sm_percent"`
	usage
}

// usage is how busy a rank or a lone process keeps its GPU and its host, and where it mostly is.
type usage struct {
	UtilizationPercent     *int   `json:"utilization_percent"`
	MeanUtilizationPercent *int   `json:"mean_utilization_percent"`
	CPUPercent             *int   `json:"cpu_percent"`
	HostRAMBytes           *int64 `json:"host_ram_bytes"`
	cpuAllowance
	RAMUsedBytes  *int64 `json:"ram_used_bytes"`
	RAMLimitBytes *int64 `json:"ram_limit_bytes"`
	ShmUsedBytes  *int64 `json:"shm_used_bytes"`
	ShmSizeBytes  *int64 `json:"shm_size_bytes"`
	stacks
	Site *site `json:"site"`
}

type otherProcess struct {
	Host        string     `json:"host"`
	PID         *int       `json:"pid"`
	GPU         int        `json:"gpu"`
	MemoryBytes *int64     `json:"memory_bytes"`
	PeakBytes   *int64     `json:"peak_bytes"`
	Type        string     `json:"type"`
	SMPercent   *int       `json:"sm_percent"`
	User        *string    `json:"user"`
	Command     *string    `json:"command"`
	StartedAt   *time.Time `json:"started_at"`
	IdleSeconds *int64     `json:"idle_seconds"`
	Previous    *run       `json:"previous"`
	Progress    *progress  `json:"progress"`
	End         *end       `json:"end"`
	Energy      *energy    `json:"energy"`
	usage
}

// Finding is also what --on-finding's command gets.
type Finding struct {
	Kind      string     `json:"kind"`
	Severity  string     `json:"severity"`
	Job       *string    `json:"job"`
	Summary   string     `json:"summary"`
	Advice    []string   `json:"advice"`
	Bytes     *int64     `json:"bytes"`
	Where     []place    `json:"where"`
	FirstSeen time.Time  `json:"first_seen"`
	LastSeen  time.Time  `json:"last_seen"`
	FullAt    *time.Time `json:"full_at"`
}

type place struct {
	Host  string `json:"host"`
	GPU   *int   `json:"gpu"`
	PID   *int   `json:"pid"`
	Rank  *int   `json:"rank"`
	Bytes *int64 `json:"bytes"`
	Site  *site  `json:"site"`
}
