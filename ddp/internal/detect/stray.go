package detect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// stray finds memory that a job holds outside its ranks' own GPUs.
type stray struct {
	strays latch[strayKey, state.Context]
}

type strayKey struct {
	pid  int
	slot state.Slot
}

func newStray() Detector[state.Job] { return &stray{} }

func (d *stray) Detect(j *state.Job, look *Look) []state.Finding {
	for _, c := range j.Strays {
		d.strays.see(look.Moment, strayKey{c.PID, c.Slot}, c)
	}
	strays := d.strays.settle(look.Moment, threshold.StraySettles)
	if len(strays) == 0 {
		return nil
	}
	slices.SortStableFunc(strays, func(a, b state.Context) int { return cmp.Compare(a.Rank.Or(-1), b.Rank.Or(-1)) })
	f := state.Finding{Severity: state.Warning, Where: make([]state.Place, len(strays))}
	for i, c := range strays {
		f.Where[i] = state.Place{Host: c.Host, GPU: opt.Of(c.GPU), PID: opt.Of(c.PID), Rank: c.Rank, Bytes: c.Bytes, Site: c.Appearance.Site()}
		if c.Role == state.NoRole {
			f.Where[i].Note = "stray on " + look.slotName(c.Slot)
		}
	}
	everywhere := everyRankHoldsSeveral(j)
	if everywhere && !f.Bytes().Known() {
		return nil // sound ranks have shown an empty row on every GPU, and these may be empty
	}
	openings := openingsOf(strays)
	f.Summary = straySummary(j, strays, f.Bytes(), openings, look)
	byLines, unexplained := adviceByLines(openings, strays)
	f.Advice = slices.Concat(byLines, strayAdvice(unexplained, everywhere))
	if slices.Contains(byLines, adviceSetDeviceAtLine) {
		f.Advice = slices.DeleteFunc(f.Advice, func(line string) bool { return line == adviceSetDevice })
	}
	if len(openings) == 0 && runMayNameLine(j, strays) {
		f.Advice = append(f.Advice, "To be told which line opens them, start the job under ddptop run.")
	}
	return []state.Finding{f}
}

func everyRankHoldsSeveral(j *state.Job) bool {
	for r := range j.PresentRanks {
		if len(r.Contexts) < 2 {
			return false
		}
	}
	return countPresent(j) > 1
}

func straySummary(j *state.Job, strays []state.Context, wastedBytes opt.Value[int64], openings []opening, look *Look) string {
	holders, count := strayHolders(strays)
	keep := fmt.Sprintf("%s %s on %s", humanize.Verb(count, "keep"), humanize.Count(len(strays), "stray context"), strayGPUs(strays, look))
	if wasted, known := wastedBytes.Get(); known {
		keep += ", wasting " + humanize.Size(wasted)
	} else {
		keep = "likely " + keep
	}
	ofRank := slices.IndexFunc(strays, func(c state.Context) bool { return c.Role == state.NoRole })
	if len(openings) == 0 && ofRank >= 0 && strays[ofRank].Timing != state.TimingUnknown { // a line would tell more
		when := [...]string{state.BeforeOwn: "before", state.WithOwn: "along with", state.AfterOwn: "after"}
		keep += ", opened " + when[strays[ofRank].Timing] + " the rank's own GPU"
	}
	summary := fmt.Sprintf("%s: %s %s.", jobName(j), holders, keep)
	for _, o := range openings {
		summary += " " + o.sentence(look)
	}
	return summary
}

// strayGPUs gives "GPU 0", or "GPUs 0-3".
func strayGPUs(strays []state.Context, look *Look) string {
	if slices.ContainsFunc(strays, func(c state.Context) bool { return c.Slot != strays[0].Slot }) {
		return humanize.Numbered("GPU", list.Map(strays, func(c state.Context) int { return c.GPU }))
	}
	return look.slotName(strays[0].Slot)
}

// strayHolders gives "ranks 1-3 and 8 loader workers", and how many processes that is.
func strayHolders(strays []state.Context) (names string, count int) {
	var holders []string
	for _, role := range []state.Role{state.NoRole, state.LoaderWorker, state.CompileWorker, state.Subprocess, state.Bookkeeper, state.JobLauncher} {
		var ranks, pids []int
		for i := range strays {
			if strays[i].Role == role {
				ranks = append(ranks, strays[i].Rank.Or(0))
				pids = append(pids, strays[i].PID)
			}
		}
		processes := len(list.Distinct(pids))
		switch {
		case processes == 0:
		case role == state.NoRole:
			processes = len(list.Distinct(ranks)) // pids may repeat between hosts
			holders = append(holders, humanize.Numbered("rank", ranks))
		case role == state.JobLauncher && processes == 1:
			holders = append(holders, "the launcher")
		default:
			holders = append(holders, humanize.Count(processes, string(role)))
		}
		count += processes
	}
	return humanize.List(holders), count
}

const (
	adviceSetDevice  = "The device is likely chosen late or never: call torch.cuda.set_device(local_rank) before any CUDA call or collective."
	adviceCheckpoint = `A checkpoint is likely loaded onto the GPU it was saved from: pass map_location="cpu" to torch.load.`
	adviceImport     = "A module likely touches CUDA when it is imported: find it, or narrow CUDA_VISIBLE_DEVICES for each rank before Python starts."
	advicePinned     = "A thread likely pins memory with GPU 0 still current: select the device inside that thread too."
	adviceEmptyCache = "torch.cuda.empty_cache() likely runs with GPU 0 current: make the rank's device current first."
	adviceGather     = "Objects that hold CUDA tensors are likely gathered or broadcast: move them to the CPU first, or use tensor collectives."
	adviceSplitModel = `Every rank holds gigabytes on several GPUs. ` +
		`If the model is not meant to be split, look for device_map="auto" or DataParallel inside DDP.`
)

func strayAdvice(strays []state.Context, everywhere bool) []string {
	var advice []string
	// Whatever opens the GPU before a rank chooses its own likely does so in its workers and launcher too.
	if !everywhere && slices.ContainsFunc(strays, func(c state.Context) bool { return c.Timing == state.BeforeOwn }) {
		advice = []string{adviceImport, adviceSetDevice}
	}
	// Otherwise the role that wastes most comes first.
	wasted := map[state.Role]int64{}
	for i := range strays {
		wasted[strays[i].Role] += strays[i].Bytes.Or(0)
	}
	byWaste := slices.Clone(strays)
	slices.SortStableFunc(byWaste, func(a, b state.Context) int { return cmp.Compare(wasted[b.Role], wasted[a.Role]) })
	for _, c := range byWaste {
		advice = withAdvice(advice, causesOfStray(c, everywhere)...)
	}
	return advice
}

func causesOfStray(c state.Context, everywhere bool) []string {
	switch c.Role {
	case state.LoaderWorker:
		return []string{"DataLoader workers touch CUDA: keep the Dataset and collate_fn on the CPU, and move each batch in the training loop."}
	case state.CompileWorker:
		return []string{"torch.compile's workers open the GPU: set TORCHINDUCTOR_COMPILE_THREADS=1, or narrow CUDA_VISIBLE_DEVICES for each rank."}
	case state.JobLauncher:
		return []string{"The launcher likely touches CUDA before it starts the ranks: keep models and tensors out of it and of module-level code."}
	case state.Subprocess, state.Bookkeeper:
		return []string{"A rank's subprocess, such as a DataLoader worker, touches CUDA: keep it on the CPU, or hide the GPUs from it."}
	case state.NoRole:
	}
	var causes []string
	isLarge := c.Bytes.Or(0) > threshold.ContextCeilingBytes
	switch {
	case everywhere && isLarge:
		causes = append(causes, adviceSplitModel)
	case everywhere:
		causes = append(causes, adviceGather)
	case isLarge:
		causes = append(causes, adviceCheckpoint)
	}
	return append(causes, causesByTiming[c.Timing]...)
}

var causesByTiming = [...][]string{
	state.TimingUnknown: {adviceSetDevice, adviceCheckpoint, advicePinned, adviceImport},
	state.BeforeOwn:     {adviceImport, adviceSetDevice},
	state.WithOwn:       {adviceSetDevice, adviceCheckpoint, adviceImport},
	state.AfterOwn:      {adviceCheckpoint, advicePinned, adviceEmptyCache},
}
