package digest

import (
	"cmp"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

const (
	maxRuns = 200
	// maxRunsBytes bounds their texts, ranks and curves, and so the time that one look takes to read them.
	maxRunsBytes = 256 << 10
	// A run that has not ended is stored again after its growthPeriod if it has grown by a step, and else after runPeriod.
	minGrowthPeriod = 2 * time.Second
	runPeriod       = time.Minute
	// endSlack is how far apart two recorders may put the end of a run.
	endSlack = 30 * time.Second
)

// updateRuns stores the runs that have ended, and also those that have not, since they may end unwatched.
func (k *Keeper) updateRuns(s *state.State, stored []*state.Run, closing bool) error {
	host := s.Hosts[0].Host
	own := k.endedRuns(s, stored)
	jobs := map[*state.Run]*state.Job{}
	kept := k.kept.Apply(s).Jobs
	for i := range kept {
		if run := unfinishedRun(&kept[i], host, s.Time); run != nil {
			own = append(own, run)
			jobs[run] = &kept[i]
		}
	}
	own = list.Filter(own, func(run *state.Run) bool { return state.Filter{Mine: true}.Owns(host, run.User, run.UID) })
	growthIsDue := s.Time.Sub(k.runsStoredAt).Abs() >= growthPeriod(stored)
	if !slices.ContainsFunc(own, func(run *state.Run) bool { return closing || isNews(run, stored, growthIsDue) }) {
		k.storedEnds = s.Runs
		return nil
	}
	for run, j := range jobs {
		run.Curve = prior.CurveOf(j, run.Ended)
	}
	runs := bounded(mergeRuns(stored, own), s.Time)
	if _, err := k.reader.Folder.write(k.reader.Folder.runsPath(host), runsDocumentOf(runs, runsOwner(host))); err != nil {
		return err
	}
	k.storedEnds = s.Runs
	k.runsStoredAt = s.Time
	return nil
}

// endedRuns are those not yet stored, and the latest, which another recorder may have written over.
func (k *Keeper) endedRuns(s *state.State, stored []*state.Run) []*state.Run {
	return list.Filter(s.Runs, func(run *state.Run) bool {
		isDue := s.Time.Sub(run.Ended) < endSlack || !slices.Contains(k.storedEnds, run)
		// A filter can judge only a job that runs. One that passed it was stored then.
		return isDue && (k.kept.KeepsAll() || indexOfRun(stored, run) >= 0)
	})
}

// unfinishedRun is nil for a job whose ranks have gone for no known reason: its launcher will tell.
func unfinishedRun(j *state.Job, host sample.Host, now time.Time) *state.Run {
	if j.End != nil || j.Title == "" {
		return nil
	}
	run := prior.RunOf(j, host.BootID, now)
	isSeen := func(r state.Rank) bool { return r.Present() && r.Program != nil }
	if run == nil || !run.Died && !slices.ContainsFunc(j.Ranks, isSeen) {
		return nil
	}
	return run
}

func indexOfRun(runs []*state.Run, run *state.Run) int {
	return slices.IndexFunc(runs, func(other *state.Run) bool { return prior.SameRun(other, run) })
}

// growthPeriod is longer for a large file, since every watcher decodes all of it each time that it is replaced.
func growthPeriod(stored []*state.Run) time.Duration {
	return max(runPeriod*time.Duration(totalStoredBytes(stored))/maxRunsBytes, minGrowthPeriod)
}

func isNews(run *state.Run, stored []*state.Run, growthIsDue bool) bool {
	at := indexOfRun(stored, run)
	if at < 0 {
		return true
	}
	before := stored[at]
	after := joined(before, run)
	hasGrown := after.PeakBytes != before.PeakBytes || after.StrayBytes != before.StrayBytes
	hasLeapt := after.PeakBytes-before.PeakBytes >= peakStepBytes || after.StrayBytes != before.StrayBytes
	return after.Unfinished != before.Unfinished || after.Died != before.Died ||
		hasGrown && !run.Unfinished || hasLeapt && growthIsDue || after.Ended.Sub(before.Ended) >= runPeriod
}

// mergeRuns returns the runs in the order of their ends.
func mergeRuns(stored, own []*state.Run) []*state.Run {
	runs := slices.Clone(stored)
	for _, run := range own {
		if at := indexOfRun(runs, run); at >= 0 {
			runs[at] = joined(runs[at], run)
		} else {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs, func(a, b *state.Run) int { return a.Ended.Compare(b.Ended) })
	return runs
}

// joined makes one of two accounts of a run. The later has the word, but either may have missed a part.
func joined(stored, own *state.Run) *state.Run {
	later, earlier := own, stored
	if accountEnds(stored).After(accountEnds(own)) {
		later, earlier = stored, own
	}
	run := *later
	run.PeakBytes = max(run.PeakBytes, earlier.PeakBytes)
	run.MedianPeakBytes = max(run.MedianPeakBytes, earlier.MedianPeakBytes)
	run.StrayBytes = opt.Max(run.StrayBytes, earlier.StrayBytes)
	run.SecondsPerStep = cmp.Or(run.SecondsPerStep, earlier.SecondsPerStep)
	run.ReachedItsSize = run.ReachedItsSize || earlier.ReachedItsSize && earlier.Unfinished
	run.Died = run.Died || earlier.Died && !earlier.Unfinished && !run.Unfinished // only one may have read its log
	run.Ranks = withPeaksOf(run.Ranks, earlier.Ranks)
	missed := list.Filter(earlier.Curve, func(p state.CurvePoint) bool { return len(run.Curve) == 0 || p.Age < run.Curve[0].Age })
	run.Curve = append(missed, run.Curve...)
	return &run
}

// accountEnds puts an account that has the run's end after one that stops just short of it.
func accountEnds(run *state.Run) time.Time {
	if run.Unfinished {
		return run.Ended
	}
	return run.Ended.Add(endSlack)
}

// bounded first drops the old runs of scripts that have run again, so that a sweep does not push out other scripts.
func bounded(runs []*state.Run, now time.Time) []*state.Run {
	totalBytes := totalStoredBytes(runs)
	for len(runs) > maxRuns || totalBytes > maxRunsBytes {
		at := max(indexOfSuperseded(runs, now), 0)
		totalBytes -= storedBytes(runs[at])
		runs = slices.Delete(runs, at, at+1)
	}
	return runs
}

func indexOfSuperseded(runs []*state.Run, now time.Time) int {
	shown := prior.RecentDeaths(runs, now)
	for i, run := range runs {
		supersedes := func(later *state.Run) bool {
			return run.Script == "" || !later.Unfinished && prior.SameScript(later, run)
		}
		if now.Sub(run.Ended) > runPeriod && !slices.Contains(shown, run) && slices.ContainsFunc(runs[i+1:], supersedes) {
			return i
		}
	}
	return -1
}

func totalStoredBytes(runs []*state.Run) int {
	total := 0
	for _, run := range runs {
		total += storedBytes(run)
	}
	return total
}

func storedBytes(run *state.Run) int {
	const rankBytes, pointBytes = 80, 12
	return len(run.Title) + len(run.Folder) + len(run.Script) + rankBytes*len(run.Ranks) + pointBytes*len(run.Curve)
}
