package detect

import (
	"fmt"
	"strings"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// jobDied reports a failure that ended the job, or an attempt of it, with what led up to it.
type jobDied struct {
	// leadUps has, by rank, what the findings said that stood when that rank was last there.
	leadUps map[opt.Value[int]]seenLeadUp
	// explained is the death that leadUp belongs to. A new attempt clears leadUps while the death is still news.
	explained *state.Death
	leadUp    state.LeadUp
	restarts  int
}

type seenLeadUp struct {
	state.LeadUp
	watched time.Duration
}

func newJobDied() Detector[state.Job] { return &jobDied{leadUps: map[opt.Value[int]]seenLeadUp{}} }

func (d *jobDied) Detect(j *state.Job, look *Look) []state.Finding {
	d.followLeadUps(j, look)
	death := j.Death
	if death == nil || look.Watched-death.RestartedAt.Or(look.Watched) > threshold.NewsLasts {
		return nil
	}
	place := death.Place
	place.Note = deathNote(death.Cause)
	f := state.Finding{
		Key: death.At.String(), Severity: state.Critical, Where: []state.Place{place}, Advice: deathAdvice(death, d.leadUp),
		Provisional: true, // the launcher's exit may yet show that it was a stop
	}
	f.Summary = jobName(j) + " " + humanize.Outcome(death.Cause)
	if j.Origin != sample.FromTrainingLog { // a traceback has no time
		f.Summary += " at " + death.At.Format("15:04")
	}
	if death.Cause == state.LikelyOOM { // it is a guess
		f.Severity = state.Warning
	}
	if death.RestartedAt.Known() {
		f.Severity = state.Warning
		f.Provisional = false
		f.Summary += ", and restarted"
	}
	if account := d.account(j, death); account != "" {
		f.Summary += ": " + account
	}
	f.Summary += "."
	return []state.Finding{f}
}

func deathNote(cause state.Cause) string {
	switch cause {
	case state.CUDAOOM:
		return "DIED (out of GPU memory)"
	case state.LikelyOOM:
		return "DIED (likely out of GPU memory)"
	case state.HostOOM:
		return "DIED (out of host memory)"
	case state.NCCLTimeout:
		return "DIED (NCCL timeout)"
	case state.Exception:
		return "DIED with an error"
	case state.Stopped, state.UnknownCause:
	}
	return "DIED"
}

func (d *jobDied) followLeadUps(j *state.Job, look *Look) {
	for _, f := range look.Standing {
		for _, place := range f.Where {
			if place.LeadUp.Clause != "" {
				d.leadUps[place.Rank] = seenLeadUp{place.LeadUp, look.Watched}
			}
		}
	}
	if j.Death != nil && j.Death != d.explained {
		d.explained = j.Death
		d.leadUp = d.leadUps[j.Death.Place.Rank].LeadUp
	}
	if j.Restarts != d.restarts {
		d.restarts = j.Restarts
		clear(d.leadUps)
	}
	if len(d.leadUps) == 0 {
		return
	}
	for r := range j.PresentRanks {
		rank := j.PlaceOf(r).Rank
		if look.Watched-d.leadUps[rank].watched > threshold.TeardownLasts {
			delete(d.leadUps, rank)
		}
	}
}

// account says what is known of the rank that failed, or nothing.
func (d *jobDied) account(j *state.Job, death *state.Death) string {
	free, known := death.FreeBytes.Get()
	var what string
	switch {
	case known && (death.Cause == state.CUDAOOM || death.Cause == state.LikelyOOM || death.OnFullCard):
		what = fmt.Sprintf("had %s free on GPU %d", humanize.Size(free), death.Place.GPU.Or(0))
	case death.Named && !j.Lone:
		what = "failed first"
	default:
		return ""
	}
	if d.leadUp.Clause != "" {
		what += ", " + d.leadUp.Clause
	}
	number, isRank := death.Place.Rank.Get()
	switch {
	case !isRank || !death.Place.PID.Known() && !death.Named:
		return "it " + what
	case !death.Named && len(j.Ranks) > 1:
		return fmt.Sprintf("rank %d, the fullest, %s", number, what)
	}
	return fmt.Sprintf("rank %d %s", number, what)
}

func deathAdvice(death *state.Death, leadUp state.LeadUp) []string {
	const (
		leak  = "Steady growth is likely a leak: look for tensors that are kept with their graph, and use .item() or .detach()."
		batch = "Likely a long sample or large batch, whose memory the allocator keeps: cap the length, or lower the batch size."
		frag  = "If the error shows much memory reserved but unallocated, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
	)
	var advice []string
	if death.Evidence != "" {
		advice = append(advice, "Evidence: "+death.Evidence)
	}
	switch death.Cause {
	case state.CUDAOOM, state.LikelyOOM:
		if leadUp.Steady {
			advice = append(advice, leak)
		}
		advice = append(advice, batch, frag)
		if death.Cause == state.LikelyOOM {
			advice = append(advice, "No log could be read to confirm this. Send the job's stderr to a file, or through tee.")
		}
	case state.HostOOM:
		advice = append(advice, "The kernel killed a process for lack of RAM: use fewer loader workers or less prefetch, or ask for more memory.")
	case state.NCCLTimeout:
		advice = append(advice, "The rank that timed out was waiting: look for one that was stuck, slow or in another collective.")
	case state.Exception, state.Stopped, state.UnknownCause:
		isLibraryError := strings.Contains(death.Evidence, "CUDNN_") || strings.Contains(death.Evidence, "CUBLAS_")
		if death.OnFullCard && isLibraryError {
			advice = append(advice,
				"Such an error on a full card is likely lack of memory: lower the batch size, or free the card of other processes.")
		}
		advice = append(advice, "The job's log has the whole traceback.")
	}
	return advice
}
