package ddp

import (
	"fmt"
	"strings"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// diedDetector reports a failure that ended the job, or an attempt of it.
type diedDetector struct{}

func (diedDetector) detect(j *job, at moment) []state.Finding {
	d := j.death
	if d == nil || at.watched-d.restarted.Or(at.watched) > newsLasts {
		return nil
	}
	place := d.place
	place.Note = "DIED " + humanize.Outcome(d.Cause)
	f := state.Finding{
		Key: d.at.String(), Kind: state.KindJobDied, Severity: state.Critical,
		Where: []state.Place{place}, Advice: deathAdvice(d),
	}
	f.Summary = fmt.Sprintf("%s %s at %s", humanize.Capital(j.name()), humanize.Outcome(d.Cause), d.at.Format("15:04"))
	if d.restarted.Known() {
		f.Severity, f.Summary = state.Warning, f.Summary+", and restarted"
	}
	var clauses []string
	switch free, known := d.free.Get(); {
	case known && (d.Cause == state.CUDAOOM || d.Cause == state.LikelyOOM || d.onFullCard()):
		clauses = append(clauses, fmt.Sprintf("had %s free on GPU %d", humanize.Size(free), place.GPU.Or(0)))
	case d.named && !j.lone:
		clauses = append(clauses, "failed first")
	}
	if d.lead.clause != "" && len(clauses) > 0 {
		clauses = append(clauses, d.lead.clause)
	}
	if len(clauses) > 0 {
		who := "it"
		if number, ranked := place.Rank.Get(); ranked && (place.PID.Known() || d.named) {
			if who = fmt.Sprintf("rank %d", number); !d.named && len(j.ranks) > 1 {
				who += ", the fullest,"
			}
		}
		f.Summary += ": " + who + " " + strings.Join(clauses, ", ")
	}
	f.Summary += "."
	return []state.Finding{f}
}

func (d *death) onFullCard() bool {
	return d.rank.goneAt-d.rank.nearFullAt.Or(-oomRiseWithin-1) <= oomRiseWithin
}

func deathAdvice(d *death) []string {
	var advice []string
	if d.Evidence != "" {
		advice = append(advice, "Evidence: "+d.Evidence)
	}
	const (
		leak  = "Steady growth is likely a leak: look for tensors that are kept with their graph, and use .item() or .detach()."
		batch = "Likely a long sample or large batch, whose memory the allocator keeps: cap the length, or lower the batch size."
		frag  = "If the error shows much memory reserved but unallocated, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
	)
	switch d.Cause {
	case state.CUDAOOM, state.LikelyOOM:
		if d.lead.steady {
			advice = append(advice, leak)
		}
		advice = append(advice, batch, frag)
		if d.Cause == state.LikelyOOM {
			advice = append(advice, "No log could be read to confirm this. Send the job's stderr to a file, or through tee.")
		}
	case state.HostOOM:
		advice = append(advice, "The kernel killed a process for lack of RAM: use fewer loader workers or less prefetch, or ask for more memory.")
	case state.NCCLTimeout:
		advice = append(advice, "The rank that timed out was waiting: look for one that was stuck, slow or in another collective.")
	case state.Exception, state.Stopped, state.UnknownCause:
		if d.onFullCard() && (strings.Contains(d.Evidence, "CUDNN_") || strings.Contains(d.Evidence, "CUBLAS_")) {
			advice = append(advice,
				"Such an error on a full card is likely lack of memory: lower the batch size, or free the card of other processes.")
		}
		advice = append(advice, "The job's log has the whole traceback.")
	}
	return advice
}
