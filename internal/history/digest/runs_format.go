package digest

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

type runsDocument struct {
	Version int    `json:"ddptop_runs"`
	Owner   string `json:"owner"`
	Runs    []run  `json:"runs"`
}

type run struct {
	ID              string    `json:"id"`
	BootID          string    `json:"boot_id"`
	Lone            bool      `json:"lone,omitempty"`
	UID             int       `json:"uid"`
	User            string    `json:"user"`
	Folder          string    `json:"folder"`
	Script          string    `json:"script"`
	Title           string    `json:"title"`
	Size            int       `json:"size"`
	Started         time.Time `json:"started"`
	Ended           time.Time `json:"ended"`
	Unfinished      bool      `json:"unfinished,omitempty"`
	Died            bool      `json:"died,omitempty"`
	ReachedItsSize  bool      `json:"reached_its_size,omitempty"`
	PeakBytes       int64     `json:"peak_bytes"`
	MedianPeakBytes int64     `json:"median_peak_bytes"`
	StrayBytes      *int64    `json:"stray_bytes,omitempty"`
	SecondsPerStep  *float64  `json:"seconds_per_step,omitempty"`
	Ranks           []rank    `json:"ranks"`
	// Curve has two uvarints for each point, seconds and bytes. As JSON's numbers they would slow one look.
	Curve []byte `json:"curve"`
}

func runsDocumentOf(runs []*state.Run, owner string) runsDocument {
	return runsDocument{Version: version, Owner: owner, Runs: list.Map(runs, runOf)}
}

func runOf(r *state.Run) run {
	out := run{
		ID: r.ID, BootID: r.BootID, Lone: r.Lone, UID: r.UID, User: r.User, Folder: r.Folder, Script: r.Script, Title: r.Title,
		Size: r.Size, Started: r.Started, Ended: r.Ended, Unfinished: r.Unfinished, Died: r.Died, ReachedItsSize: r.ReachedItsSize,
		PeakBytes: r.PeakBytes, MedianPeakBytes: r.MedianPeakBytes, StrayBytes: r.StrayBytes.Pointer(),
		SecondsPerStep: r.SecondsPerStep.Pointer(), Ranks: list.Map(r.Ranks, rankOf),
	}
	for _, point := range r.Curve {
		out.Curve = binary.AppendUvarint(out.Curve, uint64(point.Age/time.Second))
		out.Curve = binary.AppendUvarint(out.Curve, uint64(point.Bytes))
	}
	return out
}

func decodeRuns(content []byte, owner string) ([]*state.Run, error) {
	var d runsDocument
	if err := json.Unmarshal(content, &d); err != nil {
		return nil, err
	}
	if d.Version != version || d.Owner != owner {
		return nil, errForeign
	}
	return list.Map(slices.DeleteFunc(d.Runs, run.isDamaged), run.decode), nil
}

func (r run) isDamaged() bool {
	return !soundID.MatchString(r.ID) || r.PeakBytes < 0 || r.Ended.IsZero()
}

// decode cleans the text, as all that comes from a file. It was masked when it entered the recorder's Samples.
func (r run) decode() *state.Run {
	return &state.Run{
		ID: r.ID, BootID: r.BootID, Lone: r.Lone, UID: r.UID, User: sanitize.Clean(r.User), Folder: sanitize.Clean(r.Folder),
		Script: sanitize.Clean(r.Script), Title: sanitize.Clean(r.Title), Size: r.Size, Started: r.Started.Local(), Ended: r.Ended.Local(),
		Unfinished: r.Unfinished, Died: r.Died, ReachedItsSize: r.ReachedItsSize,
		PeakBytes: r.PeakBytes, MedianPeakBytes: r.MedianPeakBytes, StrayBytes: opt.FromPointer(r.StrayBytes),
		SecondsPerStep: opt.FromPointer(r.SecondsPerStep), Ranks: list.Map(r.Ranks, rank.decode), Curve: decodeCurve(r.Curve),
	}
}

func decodeCurve(packed []byte) []state.CurvePoint {
	var numbers []uint64
	for len(packed) > 0 {
		number, width := binary.Uvarint(packed)
		if width <= 0 {
			return nil
		}
		numbers = append(numbers, number)
		packed = packed[width:]
	}
	curve := make([]state.CurvePoint, len(numbers)/2)
	for i := range curve {
		curve[i] = state.CurvePoint{Age: time.Duration(numbers[2*i]) * time.Second, Bytes: int64(numbers[2*i+1])}
	}
	return curve
}
