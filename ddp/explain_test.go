package ddp_test

import (
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/ddp/internal/detect"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/output/alert"
)

// staged is a detector that finds what a test tells it to.
type staged struct {
	ranks    []int
	severity state.Severity
	site     opt.Value[state.Site]
}

func (d *staged) Detect(j *state.Job, _ *detect.Look) []state.Finding {
	if d.ranks == nil {
		return nil
	}
	f := state.Finding{Severity: d.severity, Summary: "It is so.", AsEffect: "It shows there."}
	for _, rank := range d.ranks {
		place := j.PlaceOf(&j.Ranks[rank])
		place.Site = d.site
		f.Where = append(f.Where, place)
	}
	return []state.Finding{f}
}

type faultOfGPU1 struct{}

func (faultOfGPU1) Detect(g *state.GPU, _ *detect.Look) []state.Finding {
	if g.Index != 1 {
		return nil
	}
	return []state.Finding{{Severity: state.Warning, Where: []state.Place{{Host: g.Host, GPU: opt.Of(1)}}}}
}

func causeAndEffect(t *testing.T, more ...detect.Kind) (s *scene, cause, effect *staged) {
	cause = &staged{severity: state.Warning}
	effect = &staged{severity: state.Warning, site: opt.Of(state.Site{})}
	s = newScene(t, 2)
	s.tracker = ddp.NewTrackerOf(append(more,
		detect.Kind{Name: "effect", OnJob: func() detect.Detector[state.Job] { return effect }},
		detect.Kind{Name: "cause", OnJob: func() detect.Detector[state.Job] { return cause }, Explains: []state.Kind{"effect"}}))
	s.torchrun(2, 9000)
	return s, cause, effect
}

func TestACauseTakesOverFromItsEffect(t *testing.T) {
	s, cause, effect := causeAndEffect(t)
	bell := alert.New(state.Filter{}, alert.Commands{})
	effect.ranks = []int{0, 1}
	bell.Observe(s.expect(time.Minute, "effect! ranks 0-1 GPUs 0-1"))
	cause.ranks = []int{0, 1}
	st := s.expect(time.Minute, "cause! ranks 0-1 GPUs 0-1")
	bell.Observe(st)
	equal(t, "rings", bell.Count(), 1)
	equal(t, "summary", st.Findings[0].Summary, "It is so. It shows there.")
	equal(t, "has the site", st.Findings[0].Where[1].Site.Known(), true)
	equal(t, "first seen", st.Findings[0].FirstSeen, start)

	cause.ranks = nil
	st = s.expect(time.Minute, "")
	equal(t, "the record", describeFindings(st.EveryFinding()), "cause! ranks 0-1 GPUs 0-1")
	s.expect(time.Minute, "effect! ranks 0-1 GPUs 0-1")
}

func TestAnEffectStandsWhereItsCauseIsPartialOrMilder(t *testing.T) {
	s, cause, effect := causeAndEffect(t)
	effect.ranks = []int{0, 1}
	cause.ranks = []int{1}
	s.expect(time.Second, "effect! ranks 0-1 GPUs 0-1; cause! rank 1 GPU 1")
	cause.ranks = []int{0, 1}
	cause.severity = state.Info
	s.expect(time.Second, "effect! ranks 0-1 GPUs 0-1; cause ranks 0-1 GPUs 0-1")
}

func TestAFindingOfAGPUExplainsOneOfAJobAtFirstLook(t *testing.T) {
	onGPU := func() detect.Detector[state.GPU] { return faultOfGPU1{} }
	s, _, effect := causeAndEffect(t, detect.Kind{Name: "fault", OnGPU: onGPU, Explains: []state.Kind{"effect"}})
	effect.ranks = []int{1}
	equal(t, "the record", describeFindings(s.look().EveryFinding()), "fault! GPU 1")
}
