package digest

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestSitesSurviveAndAnOlderRecorderKeepsAnothersLine(t *testing.T) {
	now := time.Unix(1_772_488_800, 0)
	at := state.Site{Frame: sample.Frame{File: "PIL/Image.py", Line: 9, Function: "open"}, From: opt.Of(sample.Frame{File: "data.py", Line: 22})}
	opened := prior.Opening{
		Stray:      prior.Stray{Holder: sample.ProcessID{PID: 7, StartTicks: 70}, GPU: 1},
		Appearance: &state.Appearance{At: now, Position: state.Position{Epoch: opt.Of(3)}, Sites: []state.Site{at}, Doing: state.Importing},
	}
	older := prior.Job{
		Watch: prior.Watch{Since: now.Add(-time.Hour), SeenAt: now, FreshUntil: now.Add(freshFor)}, ID: "0000000a", Label: "A",
		Readings: []prior.Reading{{Site: opt.Of(at)}},
		Findings: []prior.Finding{{Finding: state.Finding{Where: []state.Place{{Site: opt.Of(at)}}}, SizesBytes: make([]opt.Value[int64], 1)}},
	}
	newer := prior.Job{ID: older.ID, Label: "A", Openings: []prior.Opening{opened}}
	merged := merge(&prior.Knowledge{Jobs: []prior.Job{older}}, &prior.Knowledge{Jobs: []prior.Job{newer}}, now, now)
	text, _ := json.Marshal(jobOf(merged.Jobs[0]))
	var stored job
	if err := json.Unmarshal(text, &stored); err != nil {
		t.Fatal(err)
	}
	got := stored.decode()
	if !reflect.DeepEqual(got.Openings, newer.Openings) || got.Readings[0].Site != opt.Of(at) || got.Findings[0].Where[0].Site != opt.Of(at) {
		t.Errorf("%s gives %+v", text, got)
	}
}
