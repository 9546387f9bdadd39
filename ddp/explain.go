package ddp

import (
	"maps"
	"slices"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/state"
)

// explain takes out each finding that others explain, as the table of kinds allows. One stays out for a while after
// its causes have gone, since the evidence of an effect is often the slower to fade.
func (w *watch[T]) explain(t *Tracker, now time.Time) {
	// A cause stands before its effects, and so has taken them over by the time that it is explained in its turn.
	for _, effect := range slices.Backward(w.found) {
		causes := t.causesOf(effect, w.found)
		if causes == nil {
			continue
		}
		for i, cause := range causes {
			takeOver(cause, effect, effect.Where[i])
		}
		if w.explainedAt == nil {
			w.explainedAt = map[string]time.Time{}
		}
		w.explainedAt[effect.Key] = now
	}
	maps.DeleteFunc(w.explainedAt, func(_ string, at time.Time) bool { return now.Sub(at).Abs() >= threshold.EffectLingers })
	w.found = slices.DeleteFunc(w.found, func(f state.Finding) bool {
		_, explained := w.explainedAt[f.Key]
		return explained
	})
}

// causesOf returns a cause for each of an effect's places, from beside it or from that place's GPU.
// It is nil unless every place has one.
func (t *Tracker) causesOf(effect state.Finding, beside []state.Finding) []*state.Finding {
	var causes []*state.Finding
	for _, place := range effect.Where {
		cause := t.causeAt(place, effect, beside)
		if gpu := t.gpus[state.Slot{Host: place.Host, GPU: place.GPU.Or(-1)}]; cause == nil && gpu != nil {
			cause = t.causeAt(place, effect, gpu.found)
		}
		if cause == nil {
			return nil
		}
		causes = append(causes, cause)
	}
	return causes
}

// causeAt passes over a candidate that is milder than the effect, which would hide worse news.
func (t *Tracker) causeAt(place state.Place, effect state.Finding, candidates []state.Finding) *state.Finding {
	for i := range candidates {
		f := &candidates[i]
		reaches := indexOfPlace(f.Where, place) >= 0 || indexOfPlace(f.AlsoShowsAt, place) >= 0
		if f.Severity >= effect.Severity && t.explains(f.Kind, effect.Kind) && reaches {
			return f
		}
	}
	return nil
}

func (t *Tracker) explains(cause, effect state.Kind) bool {
	for i := range t.kinds {
		if t.kinds[i].Name == cause {
			return slices.Contains(t.kinds[i].Explains, effect)
		}
	}
	return false
}

// indexOfPlace goes by rank where both places name one, and otherwise by GPU.
func indexOfPlace(where []state.Place, place state.Place) int {
	return slices.IndexFunc(where, func(other state.Place) bool {
		if other.Rank.Known() && place.Rank.Known() {
			return other.Host == place.Host && other.Rank == place.Rank
		}
		return other.Host == place.Host && other.GPU == place.GPU
	})
}

// takeOver gives a cause the site of its effect at one place, and the sentence that names it.
func takeOver(cause *state.Finding, effect state.Finding, place state.Place) {
	isNew := !slices.Contains(cause.Explained, effect.Key)
	if isNew {
		cause.Explained = slices.Concat(cause.Explained, []string{effect.Key}, effect.Explained)
	}
	at := indexOfPlace(cause.Where, place)
	if at < 0 || !place.Site.Known() || cause.Where[at].Site.Known() {
		return
	}
	cause.Where = slices.Clone(cause.Where) // its detector may have kept it
	cause.Where[at].Site = place.Site
	if isNew && effect.AsEffect != "" {
		cause.Summary += " " + effect.AsEffect
	}
}
