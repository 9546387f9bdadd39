package track

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// findMissing lists the ranks that should have a process by now, and have none.
func (j *job) findMissing() {
	j.Missing = nil
	for _, l := range j.launches {
		if l.host.err != "" {
			continue
		}
		for _, number := range l.VacantNumbers() {
			j.addMissing(state.Place{Host: l.host.name, Rank: opt.Of(number)})
		}
	}
	for _, r := range j.ranks {
		if r.Gone && r.ranInThisAttempt() && !r.Unreachable {
			j.addMissing(j.PlaceOf(&r.Rank))
		}
	}
}

func (j *job) addMissing(place state.Place) {
	supervises := func(l launch) bool { return l.host.name == place.Host && l.Launcher.Elastic && l.leaderLives() }
	// A launch that has lost all its ranks is no longer among the job's.
	wasSupervised := func(r *rank) bool { return place.Rank == opt.Of(r.Number) && supervises(r.launch()) }
	supervised := slices.ContainsFunc(j.launches, supervises) || slices.ContainsFunc(j.ranks, wasSupervised)
	j.Missing = append(j.Missing, state.MissingRank{Place: place, Supervised: supervised})
}

// findRemnants lists the workers that keep the memory of a dead rank.
func (j *job) findRemnants() {
	j.Remnants = nil
	for _, l := range j.launches {
		for _, remnant := range l.Remnants {
			place := state.Place{Host: l.host.name, Rank: remnant.Rank}
			for _, held := range l.host.byHolder[remnant.Dead] {
				place.Bytes = opt.Sum(place.Bytes, held.Bytes)
				if !place.GPU.Known() || held.IsLarge() {
					place.GPU = opt.Of(held.GPU)
				}
			}
			for _, worker := range remnant.Workers {
				place.PID = opt.Of(worker.PID)
				j.Remnants = append(j.Remnants, place)
				place.Bytes = opt.Value[int64]{} // they hold it together, so it is counted with the first
			}
		}
	}
}
