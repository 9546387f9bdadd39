package humanize

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// GuessMark follows a number that was deduced and not read.
const GuessMark = "?"

func marked(text string, guessed bool) string {
	if guessed {
		return text + GuessMark
	}
	return text
}

// RankNumber spells a rank's number.
func RankNumber(r *state.Rank) string { return marked(strconv.Itoa(r.Number), r.Inferred) }

// RankPID spells a rank's pid.
func RankPID(r *state.Rank) string { return marked(Maybe(r.PID, strconv.Itoa), r.PIDInferred) }

// GPUList gives "0-2,5".
func GPUList(indices []int) string {
	return cmp.Or(strings.ReplaceAll(Ranges(list.Distinct(indices)), " ", ""), Unknown)
}

// JobName is how a sentence refers to a job: "job A", or "pid 4242 (train.py)" for a lone process.
func JobName(j *state.Job) string {
	if !j.Lone {
		return "job " + j.Label
	}
	name := "pid " + strconv.Itoa(j.Program.PID)
	if script := First(j.Title); script != "" {
		name += " (" + script + ")"
	}
	return name
}

// JobFacts describes a job in short phrases, the least important last.
func JobFacts(j *state.Job, now time.Time) []string {
	facts := append([]string{JobSize(j), JobStatus(j, now), j.User}, JobSetting(j)...)
	return slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
}

// JobStatus gives "up 3 h", "starting" or "crashed after 2 min", and nothing for a job that began just now.
func JobStatus(j *state.Job, now time.Time) string {
	isFromLog := j.Origin == sample.FromTrainingLog && j.End != nil // which need not date its start or its end
	switch {
	case isFromLog && j.End.Cause == state.UnknownCause:
		return "no end in its log"
	case isFromLog:
		return OutcomeOf(j.End.Verdict)
	case j.End != nil:
		return OutcomeOf(j.End.Verdict) + " after " + Span(j.End.At.Sub(j.Started))
	case j.Phase == state.Starting && j.HasLostEveryRank():
		return "ending or restarting"
	case j.Phase != state.Running:
		return string(j.Phase)
	case j.Started.Before(now):
		return "up " + Span(now.Sub(j.Started))
	}
	return ""
}

// JobSetting says what a job runs under, the least important last.
func JobSetting(j *state.Job) []string {
	var facts []string
	if j.Attempt > 0 {
		facts = append(facts, "attempt "+strconv.Itoa(j.Attempt))
	}
	if j.Container != "" {
		facts = append(facts, "container "+j.Container)
	}
	if j.SlurmJob != "" {
		facts = append(facts, "slurm "+j.SlurmJob)
	}
	if pid, known := j.LauncherPID.Get(); known {
		facts = append(facts, j.Launcher+" "+strconv.Itoa(pid))
	} else if j.Launcher != state.UnknownLauncher {
		facts = append(facts, j.Launcher)
	}
	return facts
}

// JobSize gives "4 ranks" or "3 of 4 ranks", and nothing for a lone process.
func JobSize(j *state.Job) string {
	living := 0
	for i := range j.Ranks {
		if !j.Ranks[i].Gone || j.End != nil {
			living++
		}
	}
	world := j.WorldSize.Or(living)
	switch {
	case world != living:
		return fmt.Sprintf("%d of %s", living, Count(world, "rank"))
	case j.Lone, j.Origin == sample.FromTrainingLog:
		return ""
	}
	return Count(living, "rank")
}

// OutcomeOf puts a verdict as what the job did.
func OutcomeOf(verdict state.Verdict) string {
	if verdict.Likely {
		return "likely " + outcome(verdict.Cause)
	}
	return outcome(verdict.Cause)
}

func outcome(cause state.Cause) string {
	switch cause {
	case state.CUDAOOM:
		return "ran out of GPU memory"
	case state.HostOOM:
		return "ran out of host memory"
	case state.NCCLTimeout:
		return "timed out in NCCL"
	case state.Exception:
		return "crashed"
	case state.NodeFailure:
		return "lost a node"
	case state.Signalled:
		return "was killed"
	case state.Finished:
		return "finished"
	case state.Stopped:
		return "was stopped"
	case state.LikelyOOM:
		return "likely ran out of GPU memory"
	case state.UnknownCause:
	}
	return "ended"
}

// Models gives "8 x H100 80GB HBM3", with the sign that the caller can draw.
func Models(s *state.State, times string) string {
	var names []string
	counts := map[string]int{}
	for _, h := range s.Hosts {
		for i := range h.GPUs {
			name := strings.TrimPrefix(h.GPUs[i].Name, "NVIDIA ")
			if counts[name] == 0 {
				names = append(names, name)
			}
			counts[name]++
		}
	}
	for i, name := range names {
		names[i] = strconv.Itoa(counts[name]) + " " + times + " " + cmp.Or(name, "GPU")
	}
	return strings.Join(names, ", ")
}
