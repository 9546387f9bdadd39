package figure_test

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestEachFigureHasAFieldAndColumnsOfItsOwn(t *testing.T) {
	var load sample.Load
	var gpu sample.GPU
	var rank figure.RankFigures
	var job figure.JobFigures
	finders := map[figure.Scope]func(*figure.Figure) figure.Field{
		figure.OfHost: func(f *figure.Figure) figure.Field { return f.InHost(&load) },
		figure.OfGPU:  func(f *figure.Figure) figure.Field { return f.InGPU(&gpu) },
		figure.OfJob:  func(f *figure.Figure) figure.Field { return f.InJob(&job) },
		figure.OfRank: func(f *figure.Figure) figure.Field { return f.InRank(&rank) },
	}
	csvColumns := map[int]bool{}
	for scope, find := range finders {
		for _, f := range figure.All(scope) {
			find(f).Set(opt.Of(int64(f.ID) + 1))
		}
		recordingColumns := map[opt.Value[int]]bool{}
		for _, f := range figure.All(scope) {
			if find(f).Get() != opt.Of(int64(f.ID)+1) {
				t.Errorf("%s shares its field", f.Title)
			}
			if f.RecordingColumn.Known() && recordingColumns[f.RecordingColumn] {
				t.Errorf("%s shares its column in recordings", f.Title)
			}
			if f.CSV.Number != 0 && csvColumns[f.CSV.Number] {
				t.Errorf("%s shares its CSV column", f.Title)
			}
			recordingColumns[f.RecordingColumn] = true
			csvColumns[f.CSV.Number] = true
		}
	}
}

func TestASnapshotOfHistoryDoesNotChange(t *testing.T) {
	start := time.Unix(1_700_000_000, 0)
	clock := figure.Get(figure.GPUSMClock)
	history := figure.NewHistory(figure.OfGPU)
	history.Add(clock, start, opt.Of[int64](1980))
	snapshot := history.Snapshot()
	history.Add(clock, start.Add(time.Second), opt.Of[int64](345))

	if later := snapshot.Of(figure.GPUSMClock).At(start.Add(time.Second)); later.Known {
		t.Errorf("the snapshot has a later value: %v", later)
	}
	var gpu sample.GPU
	history.Rewind(clock, clock.InGPU(&gpu), start)
	if gpu.SMClockMHz != opt.Of(1980) {
		t.Errorf("the clock was %v", gpu.SMClockMHz)
	}
}

func TestTrafficIsRememberedToTheNearestMiB(t *testing.T) {
	start := time.Unix(1_700_000_000, 0)
	traffic := figure.Get(figure.GPUPCIeTraffic)
	history := figure.NewHistory(figure.OfGPU)
	history.Add(traffic, start, opt.Of(1000*sample.MiB-9))
	if then := history.Of(traffic.ID).At(start); then.High != 1000*sample.MiB {
		t.Errorf("the traffic was %v", then)
	}
}
