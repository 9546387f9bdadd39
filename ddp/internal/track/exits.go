package track

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/joblog"
)

// exit is what one of a job's processes left behind.
type exit struct {
	sample.Exit
	rank    *rank // nil for a launcher
	seen    time.Time
	verdict state.Verdict // of its log
	waiting []int         // the ranks that timed out there
}

// noteExits hands each exit to its job, while the processes are still known as that job's.
func (t *Tracker) noteExits(h *host, exits []sample.Exit) {
	var judged exit // ranks mostly share a log
	for i, e := range exits {
		if i == 0 || !slices.Equal(e.Log, judged.Log) {
			judged = exit{seen: t.now, verdict: joblog.Judge(e.Log)}
			if judged.verdict.Cause == state.NCCLTimeout {
				judged.waiting = joblog.Waiting(e.Log)
			}
		}
		judged.Exit = e
		for _, j := range t.live {
			j.noteExit(h, judged)
		}
	}
}

func (j *job) noteExit(h *host, e exit) {
	at := slices.IndexFunc(j.ranks, func(r *rank) bool { return r.host == h && r.processID() == e.ProcessID })
	isLeader := func(l launch) bool { return l.host == h && l.LeaderIsLauncher() && l.Leader.ID() == e.ProcessID }
	switch {
	case at >= 0:
		e.rank = j.ranks[at]
	case !slices.ContainsFunc(j.everyLaunch(), isLeader):
		return
	case e.verdict.Evidence == j.survived: // a launcher's log spans all its attempts
		e.verdict = state.Verdict{Cause: state.UnknownCause}
	}
	if pid, known := e.verdict.PID.Get(); known && !e.verdict.Rank.Known() {
		if r := j.rankWithPID(h, pid); r != nil {
			e.verdict.Rank = opt.Of(r.Number)
		}
	}
	j.exits = append(j.exits, e)
}

// weighExits puts together the logs, the cgroup's count and the exit statuses, in that order of trust.
func (j *job) weighExits() state.Verdict {
	if slices.ContainsFunc(j.exits, func(e exit) bool { return e.Stopped }) {
		return state.Verdict{Cause: state.Stopped}
	}
	verdict := j.weighLogs()
	status := j.weighStatuses()
	switch {
	case verdict.Cause == state.UnknownCause,
		verdict.Basis == state.PrintedOn && (status.Cause == state.Finished || status.Cause == state.Stopped),
		verdict.Basis == state.Aftermath && (status.Cause == state.Finished || status.Cause == state.Signalled && status.Rank.Known()):
		verdict = status
	case verdict.Cause != state.Stopped && !verdict.Rank.Known() && verdict.Cause != state.NodeFailure:
		verdict.Rank = status.Rank
	}
	if !verdict.ExitCode.Known() && verdict.Signal == "" {
		verdict.ExitCode = status.ExitCode
	}
	oomKilled := slices.ContainsFunc(j.exits, func(e exit) bool { return e.HostOOMKills > 0 })
	if oomKilled && !slices.Contains([]state.Cause{state.CUDAOOM, state.HostOOM, state.Stopped, state.Finished}, verdict.Cause) {
		return state.Verdict{
			Cause: state.HostOOM, Evidence: "the job's cgroup counts a new oom_kill",
			Rank: verdict.Rank, Signal: verdict.Signal, ExitCode: verdict.ExitCode,
		}
	}
	return verdict
}

func (j *job) weighLogs() state.Verdict {
	verdict := state.Verdict{Cause: state.UnknownCause}
	var waiting []int
	for _, e := range j.exits {
		waiting = append(waiting, e.waiting...)
		// A later reading of the same log is the fuller account: the launcher names the root cause last.
		holdsEvidence := slices.ContainsFunc(e.Log, func(line string) bool { return strings.HasSuffix(line, verdict.Evidence) })
		switch {
		case e.verdict.Cause == state.UnknownCause:
		case holdsEvidence || e.verdict.Outweighs(verdict):
			verdict = e.verdict
		case !verdict.Outweighs(e.verdict) && !verdict.Rank.Known() && e.verdict.Rank.Known():
			verdict = e.verdict
		}
	}
	if verdict.Cause == state.NCCLTimeout && j.WorldSize.Known() {
		return joblog.NameAbsentRank(verdict, waiting, j.Size())
	}
	return verdict
}

// weighStatuses trusts ranks before their launcher, which exits with 1 whatever happened to them.
func (j *job) weighStatuses() state.Verdict {
	known := list.Filter(j.exits, func(e exit) bool { return e.Status.Known() })
	ofRanks := list.Filter(known, func(e exit) bool { return e.rank != nil })
	abnormal := list.Filter(known, func(e exit) bool { return e.status().Cause != state.Finished })
	if len(abnormal) == 0 {
		if len(known) > len(ofRanks) || len(ofRanks) > 0 && len(ofRanks) >= len(j.suspects()) {
			return known[0].status()
		}
		return state.Verdict{Cause: state.UnknownCause}
	}
	first := slices.MinFunc(abnormal, mostTellingFirst)
	verdict := first.status()
	alike := list.Filter(ofRanks, func(e exit) bool { return e.Status == first.Status && e.seen.Equal(first.seen) })
	if first.rank != nil && len(alike) == 1 && len(ofRanks) > 1 && verdict.Cause.Failed() {
		verdict.Rank = opt.Of(first.rank.Number)
	}
	return verdict
}

func (e exit) status() state.Verdict {
	verdict := joblog.OfStatus(e.Status.Or(sample.ExitStatus{}))
	verdict.Basis = state.Reported
	return verdict
}

// mostTellingFirst goes by time, but a launcher ends a failed rank's peers within one look.
func mostTellingFirst(a, b exit) int {
	return cmp.Or(a.seen.Compare(b.seen), cmp.Compare(a.distanceFromCause(), b.distanceFromCause()))
}

func (e exit) distanceFromCause() int {
	status := e.status()
	switch {
	case status.Signal == "SIGINT":
		return 0
	case e.rank != nil && status.Cause == state.Signalled:
		return 1
	case e.rank != nil && status.Cause == state.Exception:
		return 2
	case status.Cause == state.Signalled:
		return 3
	case status.Cause == state.Stopped: // TERM, where no rank failed
		return 4
	}
	return 5
}
