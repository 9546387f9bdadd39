package digest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/state"
)

func TestADigestSaysInWhatAGPULags(t *testing.T) {
	const lags = state.LagClock | state.LagNVLinks
	found := state.Finding{Kind: "slow_gpu", Summary: "It is slow.", FirstSeen: time.Unix(1, 0), Where: []state.Place{{Lags: lags}}}
	slow := prior.Finding{Finding: found, SizesBytes: make([]opt.Value[int64], 1)}
	known := prior.Knowledge{Jobs: []prior.Job{{ID: "0123abcd", Findings: []prior.Finding{slow}}}}
	content, err := json.Marshal(documentOf(&known, "owner"))
	if err != nil {
		t.Fatal(err)
	}
	read, err := decode(content, "owner")
	if err != nil {
		t.Fatal(err)
	}
	if got := read.Jobs[0].Findings[0].Where[0].Lags; got != lags {
		t.Errorf("the lags are %b, want %b", got, lags)
	}
}
