package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Advice that several kinds give.
const (
	expandableSegments  = "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
	adviceFragmentation = "With varying shapes it may be fragmentation: " + expandableSegments
	adviceValidation    = "Likely validation, logging or checkpointing on rank 0 only: " +
		"use torch.no_grad() and the per-rank batch size there, or share it out."
)

// jobName names a job at the start of a sentence.
func jobName(j *state.Job) string { return humanize.Capital(humanize.JobName(j)) }

// subject names some of a job's ranks at the start of a sentence: "Job A ranks 1-3".
func subject(j *state.Job, where []state.Place) string {
	switch {
	case j.Lone:
		return jobName(j)
	case j.Origin == sample.FromGPULog:
		return rankNames(j, where)
	}
	return jobName(j) + " " + rankNames(j, where)
}

// rankNames gives "ranks 1-3", or "GPUs 1-3" where ranks are only assumed from GPUs.
func rankNames(j *state.Job, where []state.Place) string {
	if j.Origin == sample.FromGPULog {
		return gpuNames(where)
	}
	return humanize.Numbered("rank", rankNumbers(where))
}

func rankNumbers(where []state.Place) []int {
	return list.Map(where, func(p state.Place) int { return p.Rank.Or(0) })
}

func gpuNames(where []state.Place) string {
	return humanize.Numbered("GPU", list.Map(where, func(p state.Place) int { return p.GPU.Or(0) }))
}

// slotName gives "GPU 3", or as much more as it takes to tell which.
func (l *Look) slotName(s state.Slot) string {
	name := "GPU " + strconv.Itoa(s.GPU)
	if id, sliced := s.Instance.Get(); sliced {
		name += " instance " + strconv.Itoa(id)
	}
	if l.ManyHosts {
		name += " of " + s.Host
	}
	return name
}

func byRank(a, b state.Place) int { return cmp.Compare(a.Rank.Or(-1), b.Rank.Or(-1)) }

// unlessByDesign softens what inference servers and notebooks do on purpose.
func unlessByDesign(j *state.Job, severity state.Severity) state.Severity {
	if j.IdlesByDesign {
		return state.Info
	}
	return severity
}

func countPresent(j *state.Job) int {
	count := 0
	for range j.PresentRanks {
		count++
	}
	return count
}

// onHost is empty unless a sentence must say which host it means.
func (l *Look) onHost(place state.Place) string {
	if !l.ManyHosts {
		return ""
	}
	return " on " + place.Host
}

// gpusBusy gives "their GPUs are 40% busy", from the sum over some ranks.
func gpusBusy(ranks, utilPercentSum int) string {
	if ranks == 1 {
		return fmt.Sprintf("its GPU is %d%% busy", utilPercentSum)
	}
	return fmt.Sprintf("their GPUs are %d%% busy", utilPercentSum/ranks)
}

// withAdvice adds the lines that are not there yet.
func withAdvice(advice []string, lines ...string) []string {
	for _, line := range lines {
		if !slices.Contains(advice, line) {
			advice = append(advice, line)
		}
	}
	return advice
}
