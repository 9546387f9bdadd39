package jsondoc

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

func expectIn(t *testing.T, value any, want string) {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil || !strings.Contains(string(text), want) {
		t.Errorf("%s lacks %s (%v)", text, want, err)
	}
}

func TestOnlyAReportGivesAnEndedRanksLastMinute(t *testing.T) {
	s := &state.State{Jobs: []state.Job{{
		Previous: &state.Run{ID: "old", PeakBytes: 7},
		Ranks:    []state.Rank{{Gone: true, LastUtilPercent: opt.Of(91), MeanUtilPercent: opt.Of(80)}},
	}}}
	expectIn(t, Look(s), `"utilization_percent":null,"mean_utilization_percent":80,"cpu_percent":null,"host_ram_bytes":null`)
	expectIn(t, Report(s, nil), `"utilization_percent":91,"mean_utilization_percent":80`)
	expectIn(t, Look(s), `"previous":{"id":"old","peak_bytes":7,"peak_stray_bytes":null,"seconds_per_step":null}`)
}

func TestIdleSecondsAreUnknownWithoutUtilization(t *testing.T) {
	now := time.Now()
	var r state.Rank
	expectIn(t, idleSeconds(&r, now).Pointer(), "null")
	r.UtilPercent = opt.Of(90)
	expectIn(t, idleSeconds(&r, now).Pointer(), "0")
	r.IdleSince = now.Add(-75 * time.Second)
	expectIn(t, idleSeconds(&r, now).Pointer(), "75")
}
