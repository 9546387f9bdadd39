package joblog

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Judge reads an Excerpt. Its cause is Unknown where the log shows no fatal error.
func Judge(excerpt []string) state.Verdict {
	events := lastFailure(eventsOf(excerpt))
	report := reportOf(events)
	first, found := firstError(joinChains(events), report)
	if !found {
		return state.Verdict{Cause: state.UnknownCause}
	}
	v := slurmsAccount(events, first).Verdict
	if v.Cause != state.Stopped && !v.ExitCode.Known() {
		v.ExitCode = report.ExitCode
	}
	if v.Basis == state.FirstHand && report.Cause == "" && first.mayBeCaught() && printsOn(events[len(events)-1]) {
		v.Basis = state.PrintedOn
	}
	switch {
	case v.Cause == state.Stopped || v.Signal == "SIGHUP" || v.Cause == state.NodeFailure: // these come from outside
		v.Rank = opt.Value[int]{}
		v.Site = opt.Value[state.Site]{}
	case v.Basis == state.Aftermath && v.Cause == state.Exception: // the rank that says so is not the one that failed
		v.Rank = report.Rank
		v.Site = opt.Value[state.Site]{}
	case !v.Rank.Known():
		v.Rank = report.Rank
		v.PID = report.PID
	}
	if v.Cause == state.NCCLTimeout {
		v = NameAbsentRank(v, waitingRanks(events), ranksShown(events))
	}
	return v
}

// IsFatal reports whether an Excerpt ends with an error that nothing seems to have caught, or with a launcher's word on one.
func IsFatal(excerpt []string) bool {
	return slices.ContainsFunc(lastFailure(eventsOf(excerpt)), func(e event) bool { return e.uncaught || !e.mayBeCaught() })
}

func printsOn(e event) bool { return e.steps+e.others > 0 }

// reportOf returns what the first launcher to give up says of the process that failed. Its cause is empty if none did.
func reportOf(events []event) event {
	var report event
	inRootCause := false
	for _, e := range events {
		isReport := e.kind == reported || e.kind == relayed || e.kind == taskFailed || e.kind == listedStatus && inRootCause
		hasStatus := report.Signal != "" || report.ExitCode.Known()
		rank := report.Rank
		if isReport && (report.Cause == "" || !hasStatus && (e.Signal != "" || e.ExitCode.Known())) {
			report = e
		}
		if !rank.Known() && (isReport || e.kind == listedRank && inRootCause) {
			rank = e.Rank
		}
		report.Rank = rank
		inRootCause = e.kind == rootCause || inRootCause && e.kind == listedRank
	}
	return report
}

// joinChains makes one event of an exception and those that wrap it, or that its message quotes.
func joinChains(events []event) []event {
	var joined []event
	latest := map[opt.Value[int]]int{} // by rank, where its last exception is
	for _, e := range events {
		at, known := latest[e.Rank]
		switch {
		case e.kind == reported:
			clear(latest)
		case !e.isRaised():
		case known && !e.fresh && continues(joined[at], e):
			joined[at] = join(joined[at], e)
			continue
		default:
			latest[e.Rank] = len(joined)
		}
		joined = append(joined, e)
	}
	return joined
}

// continues is false for what another thread, or a launcher, logs under the same rank or under none.
func continues(earlier, later event) bool {
	isLogged := later.Cause == state.NCCLTimeout || later.Cause == state.Stopped || later.Cause == state.Signalled
	return !isLogged || later.Site.Known() || earlier.Basis == state.Aftermath
}

// join keeps the error that says most. Of plain exceptions that is the last, which nothing handled.
func join(earlier, later event) event {
	kept, other := earlier, later
	isVague := earlier.Cause == state.Exception || !earlier.isFirstHand()
	addsFigures := earlier.Cause == later.Cause && !earlier.OOM.Known() && later.OOM.Known()
	// A loader that waits for a dead worker raises queue.Empty first, and NCCL gives its reason on a later line.
	explainsWait := strings.HasSuffix(earlier.Evidence, "queue.Empty") || strings.Contains(earlier.Evidence, "NCCL error")
	if isVague && (later.isFirstHand() || explainsWait) || addsFigures {
		kept, other = later, earlier
	}
	if !kept.Site.Known() {
		kept.Site = other.Site
	}
	kept.fresh = earlier.fresh
	kept.steps = later.steps
	kept.others = later.others
	return kept
}

// firstError finds where the failure began.
func firstError(events []event, report event) (event, bool) {
	candidates := firstHandErrors(events, report)
	if len(candidates) == 0 {
		at := slices.IndexFunc(events, isKind(aftermath))
		if at >= 0 && !report.isKill() && report.Cause != state.Stopped {
			return events[at], true
		}
		return report, report.Cause != ""
	}
	first := candidates[0]
	isPeers := first.kind == exception && first.Rank.Known() && report.Rank.Known() && first.Rank != report.Rank
	if !isPeers {
		return first, true
	}
	// Ranks race to print, and a peer's error may be of a form that is not known as aftermath.
	if at := slices.IndexFunc(candidates, func(e event) bool { return e.Rank == report.Rank && e.Cause != state.NCCLTimeout }); at >= 0 {
		return candidates[at], true
	}
	if report.isKill() {
		return report, true
	}
	return first, true
}

// firstHandErrors leaves out errors that were caught, and what only follows from a launcher's giving up.
func firstHandErrors(events []event, report event) []event {
	var errors []event
	gaveUp := false
	for _, e := range events {
		if !gaveUp && (e.isFirstHand() && e.fresh || e.Cause == state.Stopped || e.kind == reported && e.isKill()) {
			errors = slices.DeleteFunc(errors, func(earlier event) bool { return wasCaught(earlier, e) })
		}
		gaveUp = gaveUp || e.kind == reported || e.kind == taskFailed
		isTeardown := gaveUp && (e.Cause == state.Stopped || report.isKill())
		if e.isFirstHand() && !isTeardown {
			errors = append(errors, e)
		}
	}
	return errors
}

// wasCaught is true of an error after which the job printed on, and then ended in another way.
func wasCaught(earlier, later event) bool {
	lines := earlier.steps + earlier.others
	if later.fresh && later.Cause != state.Stopped && later.Cause != state.NCCLTimeout {
		return earlier.mayBeCaught() && lines > 0
	}
	return earlier.mayBeCaught() && lines > 0 && (!earlier.uncaught || lines >= survivalSteps)
}

// slurmsAccount prefers Slurm's word, which comes last, to the signals and timeouts that it explains.
func slurmsAccount(events []event, first event) event {
	at := slices.IndexFunc(events, isKind(oomKilled, nodeFailed, expired, taskFailed))
	isOwnError := first.isFirstHand() && (first.kind == exception || first.kind == gpuFull || first.kind == hostFull)
	if at < 0 || isOwnError {
		return first
	}
	account := events[at]
	isTerminated := first.Cause == state.Stopped && first.kind != interrupted
	switch {
	case account.kind == nodeFailed, isTerminated:
	case account.kind == oomKilled && first.Cause != state.Stopped:
	case account.kind == expired && first.Basis == state.Aftermath:
	default:
		return first
	}
	return account
}

// Waiting returns the ranks that an Excerpt shows to have timed out.
func Waiting(excerpt []string) []int { return waitingRanks(lastFailure(eventsOf(excerpt))) }

// waitingRanks counts a stuck watchdog only where no collective timed out. Beside those that did, it marks the rank that hung.
func waitingRanks(events []event) []int {
	waiting := list.Filter(events, isKind(timedOut))
	if len(waiting) == 0 {
		waiting = list.Filter(events, isKind(gotStuck))
	}
	waiting = list.Filter(waiting, func(e event) bool { return e.Rank.Known() })
	return list.Map(waiting, func(e event) int { return e.Rank.Or(0) })
}

// ranksShown is the world size as far as the log tells it, or 0.
func ranksShown(events []event) int {
	ranks := map[int]bool{}
	size := 0
	for _, e := range events {
		if rank, known := e.Rank.Get(); known {
			ranks[rank] = true
			size = max(size, rank+1)
		}
	}
	closed := len(list.Filter(events, isKind(closedPeer)))
	if len(ranks) < 2 && closed == 0 {
		return 0
	}
	return max(size, closed+1)
}

// NameAbsentRank makes a timeout's rank the one that did not time out, if there is just one. Otherwise it is the first that did.
func NameAbsentRank(v state.Verdict, waiting []int, worldSize int) state.Verdict {
	if len(waiting) == 0 {
		return v
	}
	distinct := list.Distinct(waiting)
	v.Absent = len(distinct) == worldSize-1 && distinct[len(distinct)-1] < worldSize
	v.Rank = opt.Of(waiting[0])
	if !v.Absent {
		return v
	}
	absent := 0
	for absent < len(distinct) && distinct[absent] == absent {
		absent++
	}
	v.Rank = opt.Of(absent)
	v.Site = opt.Value[state.Site]{} // it was a waiting rank's
	return v
}
