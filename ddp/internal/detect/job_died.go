package detect

import (
	"fmt"
	"strings"
	"time"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/prior"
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
	place.Note = deathNote(death)
	place.Site = death.Site
	f := state.Finding{
		Key: death.At.String(), Severity: state.Critical, Where: []state.Place{place}, Advice: deathAdvice(death, d.leadUp),
		Provisional: true, // the launcher's exit may yet show that it was a stop
	}
	f.Summary = jobName(j) + " " + outcome(death) + timeOf(j, death)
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

func outcome(death *state.Death) string {
	switch {
	case death.Cause == state.Signalled && lostAWorker(death):
		return "lost a loader worker to " + death.Signal
	case death.Cause == state.Signalled:
		return "was killed by " + death.Signal
	case death.Cause == state.NCCLTimeout && strings.Contains(death.Evidence, "Timed out waiting"):
		return "timed out in Gloo"
	case death.Cause == state.Exception && death.Basis == state.Reported && death.ExitCode.Known():
		return fmt.Sprintf("failed with exit code %d", death.ExitCode.Or(0))
	}
	return humanize.OutcomeOf(death.Verdict)
}

// timeOf gives " at epoch 156, step 42, at 03:12", or as much of that as is known.
func timeOf(j *state.Job, death *state.Death) string {
	var parts []string
	if position := humanize.Position(death.Position); position != "" {
		parts = append(parts, " at "+position)
	}
	if j.Origin != sample.FromTrainingLog { // a traceback has no time
		parts = append(parts, " at "+death.At.Format("15:04"))
	}
	return strings.Join(parts, ",")
}

func deathNote(death *state.Death) string {
	switch death.Cause {
	case state.CUDAOOM:
		return "DIED (out of GPU memory)"
	case state.LikelyOOM:
		return "DIED (likely out of GPU memory)"
	case state.HostOOM:
		if death.Likely {
			return "DIED (likely out of host memory)"
		}
		return "DIED (out of host memory)"
	case state.NCCLTimeout:
		if death.Absent {
			return "ABSENT (its peers timed out)"
		}
		return "DIED (NCCL timeout)"
	case state.Signalled:
		return "DIED (" + death.Signal + ")"
	case state.Exception:
		return "DIED with an error"
	case state.NodeFailure, state.Stopped, state.Finished, state.UnknownCause:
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
	number, isRank := death.Place.Rank.Get()
	who := fmt.Sprintf("rank %d", number)
	site, hasSite := death.Site.Get()
	free, knowsFree := death.FreeBytes.Get()
	var account string
	switch {
	case death.RAM.Known():
		return ramAccount(death.RAM.Or(state.RAMAtDeath{}))
	case death.Absent:
		return "every rank but " + who + " was waiting"
	case hasSite && isRank && death.Named:
		account = who + ", at " + humanize.Site(site)
	case hasSite:
		account = "at " + humanize.Site(site)
	case knowsFree && (death.Cause == state.CUDAOOM || death.Cause == state.LikelyOOM || death.OnFullCard && death.Cause == state.Exception):
		if !isRank || !death.Place.PID.Known() && !death.Named {
			who = "it"
		} else if !death.Named && len(j.Ranks) > 1 {
			who += ", the fullest,"
		}
		account = fmt.Sprintf("%s had %s free on GPU %d", who, humanize.Size(free), death.Place.GPU.Or(0))
	case !death.Named || !isRank:
		return ""
	case death.Cause == state.NCCLTimeout:
		return who + " timed out first"
	default:
		account = who + " failed first"
	}
	if d.leadUp.Clause != "" {
		account += ", " + d.leadUp.Clause
	}
	return account
}

// Upholds a restart that this tracker has not seen for itself.
func (*jobDied) Upholds(f *prior.Finding, j *state.Job) Support {
	return StandsIn.when(!f.Provisional && j.Death == nil)
}
