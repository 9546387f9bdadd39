// Package recording turns Samples into JSON lines and back. docs/recording.md describes the format.
//
// A recording made by any release must open in every later one. So the structs here are the format's own:
// keys and columns may be added at the end, and nothing else may change without a new version and a migration.
package recording

import (
	"errors"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/opt"
)

const formatVersion = 1

// Marker is how every recording starts.
const Marker = `{"ddptop_recording":`

// Limits on what is read. Each is far above what a real node writes.
const (
	maxLineBytes = 16 << 20
	maxHosts     = 4096
	maxGPUs      = 1024
	maxRows      = 1 << 16
	maxProcesses = 1 << 16
	maxOutputs   = 4096
)

// line is a header, which starts a host afresh, or a sample, which holds only what has changed: a list that
// is absent is as it was.
type line struct {
	Version int    `json:"ddptop_recording,omitzero"`
	Host    string `json:"host"`

	// A header's:
	BootID      string `json:"boot_id,omitzero"`
	Driver      string `json:"driver,omitzero"`
	CUDA        string `json:"cuda,omitzero"`
	CPUs        uint16 `json:"cpus,omitzero"`
	InContainer bool   `json:"in_container,omitzero"`
	HidesPIDs   bool   `json:"hides_pids,omitzero"`
	OnWSL       bool   `json:"on_wsl,omitzero"`
	ViewerUID   int    `json:"viewer_uid,omitzero"`
	Origin      string `json:"origin,omitzero"`

	GPUs []card `json:"gpus,omitzero"`

	// A sample's:
	UnixMillis *int64     `json:"t,omitzero"`
	Err        string     `json:"error,omitzero"`
	SlowDriver bool       `json:"slow_driver,omitzero"`
	Load       numbers    `json:"load,omitzero"`
	Figures    []numbers  `json:"figures,omitzero"`
	Rows       []numbers  `json:"rows,omitzero"`
	RowNames   []string   `json:"row_names,omitzero"`
	Programs   []program  `json:"programs,omitzero"`
	Tree       []numbers  `json:"tree,omitzero"`
	Usage      []numbers  `json:"usage,omitzero"`
	PSS        []numbers  `json:"pss,omitzero"`
	CPULimits  []cpuLimit `json:"cpu_limits,omitzero"`
	Outputs    []output   `json:"outputs,omitzero"`
	Progress   []progress `json:"progress,omitzero"`
	Exits      []exit     `json:"exits,omitzero"`
	Blocked    []int      `json:"blocked,omitzero"`

	Cgroups      []pool `json:"cgroups,omitzero"`
	SharedMemory []pool `json:"shm,omitzero"`

	ForgetCalls  bool          `json:"forget_calls,omitzero"`
	Functions    []function    `json:"functions,omitzero"`
	Calls        []numbers     `json:"calls,omitzero"`
	Reads        []numbers     `json:"reads,omitzero"`
	UnreadStacks []unreadStack `json:"unread_stacks,omitzero"`
}

// card is what seldom changes in a GPU.
type card struct {
	Index           int     `json:"index"`
	UUID            string  `json:"uuid,omitzero"`
	Name            string  `json:"name,omitzero"`
	BusID           string  `json:"bus_id,omitzero"`
	TotalBytes      *int64  `json:"total_bytes,omitzero"`
	PowerCapMilliW  *int    `json:"power_cap_mw,omitzero"`
	UncorrectedECC  *int    `json:"uncorrected_ecc,omitzero"`
	Err             string  `json:"error,omitzero"`
	Denied          bool    `json:"denied,omitzero"`
	Xids            []int   `json:"xids,omitzero"`
	RowsUnavailable bool    `json:"rows_unavailable,omitzero"`
	Instances       []slice `json:"instances,omitzero"`
	linkLimits
}

type slice struct {
	ID         int    `json:"id"`
	UUID       string `json:"uuid,omitzero"`
	Name       string `json:"name,omitzero"`
	TotalBytes *int64 `json:"total_bytes,omitzero"`
	UsedBytes  *int64 `json:"used_bytes,omitzero"`
	FreeBytes  *int64 `json:"free_bytes,omitzero"`
}

type program struct {
	PID           int               `json:"pid"`
	StartTicks    uint64            `json:"start_ticks"`
	StartedMillis int64             `json:"started"`
	Name          string            `json:"name"`
	Args          []string          `json:"args,omitzero"`
	Vars          map[string]string `json:"vars,omitzero"`
	VarsAccess    string            `json:"vars_access,omitzero"`
	UID           int               `json:"uid"`
	User          string            `json:"user,omitzero"`
	Container     string            `json:"container,omitzero"`
	SlurmJob      string            `json:"slurm_job,omitzero"`
	OpensGPU      bool              `json:"opens_gpu,omitzero"`
	Defunct       bool              `json:"defunct,omitzero"`
	Folder        string            `json:"folder,omitzero"`
}

type exit struct {
	PID          int      `json:"pid"`
	StartTicks   uint64   `json:"start_ticks"`
	LogRead      bool     `json:"log_read,omitzero"`
	Log          []string `json:"log,omitzero"`
	HostOOMKills int      `json:"host_oom_kills,omitzero"`
	Stopped      bool     `json:"stopped,omitzero"`
	Status       *status  `json:"status,omitzero"`
}

type status struct {
	Signal uint8 `json:"signal,omitzero"`
	Code   uint8 `json:"code,omitzero"`
}

// The places in a GPU's row that package figure does not fill.
const (
	clockReasonsColumn = 6
	meanUtilColumn     = 8
	meanPowerColumn    = 14
	meanClockColumn    = 15
)

// The columns of the other kinds of numbers.
const (
	rowGPU = iota // a position in gpus
	rowPID
	rowOwner
	rowKinds
	rowBytes
	rowSM
	rowInstance
	rowDead
)

const (
	treePID = iota
	treeParent
	treeSession
	treeChildren
)

const (
	usagePID = iota
	usageCPU
	usageRSS
	usageIO
	usageSuspended
)

const (
	pssPID = iota
	pssBytes
)

// numbers is a row of integers in which null is unknown. Unknowns at its end are left out.
type numbers []opt.Value[int64]

func (n numbers) at(column int) opt.Value[int64] {
	if column < len(n) {
		return n[column]
	}
	return opt.Value[int64]{}
}

func (n numbers) intAt(column int) opt.Value[int] { return opt.Convert[int](n.at(column)) }

// with returns the row with one column set, and lengthened if need be.
func (n numbers) with(column int, value opt.Value[int64]) numbers {
	for len(n) <= column {
		n = append(n, opt.Value[int64]{})
	}
	n[column] = value
	return n
}

func known(value int) opt.Value[int64] { return opt.Of(int64(value)) }

func wide(value opt.Value[int]) opt.Value[int64] { return opt.Convert[int64](value) }

// flag is 1, or left out.
func flag(set bool) opt.Value[int64] { return opt.If[int64](1, set) }

// MarshalJSON and UnmarshalJSON avoid reflection, since these rows are nearly all of a recording.
func (n numbers) MarshalJSON() ([]byte, error) {
	for len(n) > 0 && !n[len(n)-1].Known() {
		n = n[:len(n)-1]
	}
	out := append(make([]byte, 0, 12*len(n)+2), '[')
	for i, each := range n {
		if i > 0 {
			out = append(out, ',')
		}
		if value, ok := each.Get(); ok {
			out = strconv.AppendInt(out, value, 10)
		} else {
			out = append(out, "null"...)
		}
	}
	return append(out, ']'), nil
}

const maxNumber = 1 << 53 // so that sums of them cannot overflow

var errNotNumbers = errors.New("a row holds something other than whole numbers from 0 to 2^53, and nulls")

// UnmarshalJSON is given valid JSON.
func (n *numbers) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return errNotNumbers
	}
	*n = make(numbers, 0, 8)
	var value int64
	inNumber := false
	for _, char := range text[1:] {
		switch char {
		case ',', ']':
			if inNumber {
				*n = append(*n, opt.Of(value))
			}
			value = 0
			inNumber = false
		case 'n':
			*n = append(*n, opt.Value[int64]{})
		case 'u', 'l', ' ', '\t', '\r':
		default:
			value = value*10 + int64(char-'0')
			inNumber = true
			if char < '0' || char > '9' || value > maxNumber {
				return errNotNumbers
			}
		}
	}
	return nil
}
