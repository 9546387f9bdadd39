package joblog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/site"
)

const (
	// A job that prints this many lines of training after an error has lived through it.
	survivalSteps = 3
	// The peers of a failed rank print fewer than this before their launcher gives up, and so does a job that Slurm ends.
	maxPeerSteps = 30

	// Other lines may be the rest of a message, or a script's summary. It takes this many to show that the job lived on.
	maxLinesAfterCaught   = 8
	maxLinesAfterUncaught = 60
	maxLinesAfterFatal    = 300
)

// event is one error, or one statement of a launcher's.
type event struct {
	state.Verdict
	kind kind
	// tagged is true where PyTorch put the rank before it, which it does for an exception that nothing caught.
	tagged bool
	// uncaught is true where its traceback begins at the top of the program. The program may still have caught it there.
	uncaught bool
	// fresh is true where it has a traceback that is not chained to an earlier one.
	fresh bool
	// quoted is true within torchrun's report.
	quoted bool
	// Between it and the next event:
	steps, others int
}

// isRaised reports whether it is a process's own error.
func (e event) isRaised() bool { return exception <= e.kind && e.kind <= aftermath }

// isFirstHand reports whether it can be where a failure began.
func (e event) isFirstHand() bool { return e.Basis == state.FirstHand }

// mayBeCaught reports whether the process may have gone on after it.
func (e event) mayBeCaught() bool {
	return !e.tagged && (e.kind == exception || e.kind == gpuFull || e.kind == hostFull || e.kind == aftermath)
}

func (e event) maxLinesAfter() int {
	switch {
	case !e.mayBeCaught():
		return maxLinesAfterFatal
	case e.uncaught:
		return maxLinesAfterUncaught
	}
	return maxLinesAfterCaught
}

func isKind(kinds ...kind) func(event) bool {
	return func(e event) bool { return slices.Contains(kinds, e.kind) }
}

func eventsOf(excerpt []string) []event {
	var events []event
	var frames []sample.Frame
	fresh := false
	for _, line := range excerpt {
		count, isOther := strings.CutPrefix(line, otherMark)
		frame, isFrame := frameOf(line)
		switch {
		case line == tracebackMark:
			fresh = true
		case isFrame:
			frames = slices.Insert(frames, 0, frame)
		case line != "" && !isOther:
			e := eventOf(line, frames)
			e.fresh = fresh
			events = append(events, e)
			frames = nil
			fresh = false
		case len(events) == 0:
		case isOther:
			lines, _ := strconv.Atoi(count) // a damaged count is none
			events[len(events)-1].others += lines
		default:
			events[len(events)-1].steps++
		}
	}
	return events
}

var (
	// Who failed first, by mp.spawn's, Lightning's or mpirun's report.
	reportedRank = anyOf(`[Pp]rocess (\d+) terminated`, `^\[rank: (\d+)\] Child process`, `process rank (\d+) with PID`)
	reportedPID  = anyOf(`local_rank: \d+ \(pid: (\d+)\)`)
)

// eventOf takes the frames with the innermost first.
func eventOf(line string, frames []sample.Frame) event {
	head, indented := cutPrefix(line)
	bare := strings.TrimSpace(indented)
	tagged := torchTag.matches(head)
	k, detail := classify(bare, exceptionLine.matches(bare) || anyException.matches(bare) || tagged && saysGPUFull.matches(bare))
	e := event{Verdict: verdictOf(k, detail, bare), kind: k, tagged: tagged, quoted: strings.HasPrefix(indented, " ")}
	e.Evidence = bare
	switch {
	case e.isRaised():
		e.Rank = rankOf(line)
		e.Site = opt.If(site.Of(frames))
	case k == listedRank:
		rank, err := strconv.Atoi(detail)
		e.Rank = opt.If(rank, err == nil)
	case k == reported || k == relayed:
		e.Rank = reportedRank.number(bare)
		e.PID = reportedPID.number(bare)
	}
	if len(frames) > 0 {
		outermost := frames[len(frames)-1]
		e.uncaught = outermost.Function == "<module>" || site.OwnerOf(outermost.File) >= site.Torch
	}
	return e
}

func verdictOf(k kind, detail, bare string) state.Verdict {
	switch k {
	case exception:
		return state.Verdict{Cause: state.Exception}
	case gpuFull:
		return state.Verdict{Cause: state.CUDAOOM, OOM: readOOM(bare)}
	case hostFull, oomKilled:
		return state.Verdict{Cause: state.HostOOM}
	case timedOut, gotStuck:
		return state.Verdict{Cause: state.NCCLTimeout}
	case gotSignal:
		return bySignal(detail)
	case interrupted, cancelled, expired:
		return state.Verdict{Cause: state.Stopped}
	case nodeFailed:
		return state.Verdict{Cause: state.NodeFailure}
	case aftermath:
		return state.Verdict{Cause: aftermathCause(bare), Basis: state.Aftermath}
	case reported, relayed, taskFailed, listedStatus:
		verdict := ofReport(detail)
		verdict.Basis = state.Reported
		return verdict
	case nothing, rootCause, listedRank, closedPeer, exiting:
	}
	return state.Verdict{Cause: state.UnknownCause, Basis: state.Aftermath}
}

// aftermathCause is the cause where nothing better is found.
func aftermathCause(bare string) state.Cause {
	switch {
	case strings.Contains(bare, "failed or timed out"):
		return state.NCCLTimeout
	case strings.Contains(bare, "out of memory"):
		return state.CUDAOOM
	}
	return state.Exception
}

// lastFailure drops the errors that the job lived through, and those of earlier runs.
func lastFailure(events []event) []event {
	var group, previous []event
	for _, e := range events {
		if beginsAnotherRun(group, e) {
			group = nil
			previous = nil
		}
		group = append(group, e)
		if !isOutlived(group) {
			continue
		}
		previous = nil
		if e.steps < maxPeerSteps && !slices.ContainsFunc(group, isKind(reported)) {
			previous = group
		}
		group = nil
	}
	// Peers may print on after a fatal error. Where their launcher then gives up unexplained, it counts after all.
	if slices.ContainsFunc(group, isKind(reported)) && !slices.ContainsFunc(group, explainsAFailure) {
		return slices.Concat(previous, group)
	}
	return group
}

func explainsAFailure(e event) bool {
	return e.isFirstHand() && e.kind != cancelled || e.kind == reported && (e.isKill() || e.Cause == state.Stopped)
}

// isKill reports whether it tells of a signal that comes without an error. SIGABRT follows one.
func (e event) isKill() bool { return e.Cause == state.Signalled && e.Signal != "SIGABRT" }

// isOutlived looks at the output after the last of the events.
func isOutlived(group []event) bool {
	last := group[len(group)-1]
	if last.steps == 0 && last.others == 0 {
		return false
	}
	maxSteps, maxOthers := survivalSteps, 0
	for _, e := range group {
		maxOthers = max(maxOthers, e.maxLinesAfter())
		if e.kind.isSlurms() {
			maxSteps = maxPeerSteps
		}
	}
	return last.steps >= maxSteps || last.others >= maxOthers
}

// beginsAnotherRun is true where a rank fails again, after its launcher has told of its end.
func beginsAnotherRun(group []event, e event) bool {
	if !e.fresh || e.quoted || !e.isFirstHand() || e.Cause == state.Stopped || e.Cause == state.NCCLTimeout {
		return false
	}
	failed := slices.IndexFunc(group, func(earlier event) bool { return earlier.isRaised() && earlier.Rank == e.Rank })
	return failed >= 0 && slices.ContainsFunc(group[failed:], isKind(reported))
}
