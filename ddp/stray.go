package ddp

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// strayDetector finds memory that a job holds outside its ranks' own GPUs.
type strayDetector struct {
	strays latch[strayKey, stray]
}

type strayKey struct {
	holder holderKey
	slot   slot
}

type stray struct {
	slot   slot
	place  state.Place
	role   state.Role
	timing strayTiming
}

// strayTiming is when a stray appeared, set against its rank's own context. It is the best clue to the cause.
type strayTiming int

const (
	timingUnknown strayTiming = iota
	timingBefore
	timingWith
	timingLater
)

func (d *strayDetector) detect(j *job, at moment) []state.Finding {
	for _, h := range j.strays {
		s := stray{slot: h.slot, role: h.role}
		s.place = state.Place{Host: h.slot.card.host.name, GPU: opt.Of(h.slot.card.Index), PID: opt.Of(h.holder.pid()), Bytes: h.Bytes}
		if h.rank != nil {
			s.place.Rank = opt.Of(h.rank.number())
		}
		if h.role == state.NoRole {
			s.timing = timingOf(h.rank, h.slot)
			s.place.Note = "stray on " + h.slot.String()
		}
		d.strays.see(at, strayKey{h.holder, h.slot}, s)
	}
	strays := d.strays.settle(at, straySettles)
	if len(strays) == 0 {
		return nil
	}
	slices.SortStableFunc(strays, func(a, b stray) int { return cmp.Compare(a.place.Rank.Or(-1), b.place.Rank.Or(-1)) })
	f := state.Finding{Kind: state.KindStray, Severity: state.Warning, Where: mapped(strays, func(s stray) state.Place { return s.place })}
	everywhere := len(j.present) > 1 && !slices.ContainsFunc(j.present, func(r *rank) bool { return len(r.held) < 2 })
	if everywhere && !f.Bytes().Known() {
		return nil // healthy ranks have shown an empty row on every GPU, and these may be empty
	}
	f.Summary, f.Advice = straySummary(j, strays, f.Bytes()), strayAdvice(strays, everywhere)
	return []state.Finding{f}
}

func timingOf(r *rank, onto slot) strayTiming {
	const together = 5 * time.Second
	switch stray, own := r.opened[onto], r.opened[r.main.slot]; {
	case stray.IsZero() && own.IsZero():
		return timingUnknown
	case stray.Before(own):
		return timingBefore
	case stray.Sub(own) <= together:
		return timingWith
	}
	return timingLater
}

func straySummary(j *job, strays []stray, wasted opt.Value[int64]) string {
	var holders []string
	ranks := filter(strays, func(s stray) bool { return s.role == state.NoRole })
	numbers := humanize.Distinct(mapped(ranks, func(s stray) int { return s.place.Rank.Or(0) }))
	count := len(numbers)
	if count > 0 {
		holders = append(holders, humanize.Numbered("rank", numbers))
	}
	roles := []state.Role{state.LoaderWorker, state.CompileWorker, state.Subprocess, state.Bookkeeper, state.JobLauncher}
	for _, role := range roles {
		ofRole := filter(strays, func(s stray) bool { return s.role == role })
		n := len(humanize.Distinct(mapped(ofRole, func(s stray) int { return s.place.PID.Or(0) })))
		if count += n; n == 1 && role == state.JobLauncher {
			holders = append(holders, "the launcher")
		} else if n > 0 {
			holders = append(holders, humanize.Count(n, string(role)))
		}
	}
	victim := strays[0].slot.String()
	if slices.ContainsFunc(strays, func(s stray) bool { return s.slot != strays[0].slot }) {
		victim = humanize.Numbered("GPU", mapped(strays, func(s stray) int { return s.slot.card.Index }))
	}
	what := fmt.Sprintf("%s %s", humanize.Verb(count, "keep"), humanize.Count(len(strays), "stray context"))
	if bytes, known := wasted.Get(); known {
		what += " on " + victim + ", wasting " + humanize.Size(bytes)
	} else {
		what = "likely " + what + " on " + victim
	}
	summary := fmt.Sprintf("%s: %s %s", humanize.Capital(j.name()), humanize.List(holders), what)
	if len(ranks) > 0 && ranks[0].timing != timingUnknown {
		when := [...]string{timingBefore: "before", timingWith: "along with", timingLater: "after"}[ranks[0].timing]
		summary += ", opened " + when + " the rank's own GPU"
	}
	return summary + "."
}

const (
	adviceSetDevice  = "The device is chosen late or never: call torch.cuda.set_device(local_rank) before any CUDA call or collective."
	adviceCheckpoint = `A checkpoint is loaded onto the GPU it was saved from: pass map_location="cpu" to torch.load.`
	adviceImport     = "A module touches CUDA when it is imported: find it, or narrow CUDA_VISIBLE_DEVICES for each rank before Python starts."
	advicePinned     = "A thread pins memory with GPU 0 still current: select the device inside that thread too."
	adviceEmptyCache = "torch.cuda.empty_cache() runs with GPU 0 current: make the rank's device current first."
	adviceGather     = "Objects that hold CUDA tensors are gathered or broadcast: move them to the CPU first, or use tensor collectives."
	adviceSplitModel = `Every rank holds gigabytes on several GPUs. ` +
		`If the model is not meant to be split, look for device_map="auto" or DataParallel inside DDP.`
)

func strayAdvice(strays []stray, everywhere bool) []string {
	var advice []string
	add := func(lines ...string) {
		for _, line := range lines {
			if !slices.Contains(advice, line) {
				advice = append(advice, line)
			}
		}
	}
	// Whatever opens the GPU before a rank chooses its own likely does so in its workers and launcher too.
	if slices.ContainsFunc(strays, func(s stray) bool { return s.timing == timingBefore }) && !everywhere {
		add(adviceImport, adviceSetDevice)
	}
	// Otherwise the role that wastes most comes first.
	wasted := map[state.Role]int64{}
	for _, s := range strays {
		wasted[s.role] += s.place.Bytes.Or(0)
	}
	strays = slices.Clone(strays)
	slices.SortStableFunc(strays, func(a, b stray) int { return cmp.Compare(wasted[b.role], wasted[a.role]) })
	for _, s := range strays {
		switch s.role {
		case state.LoaderWorker:
			add("DataLoader workers touch CUDA: keep the Dataset and collate_fn on the CPU, and move each batch in the training loop.")
		case state.CompileWorker:
			add("torch.compile's workers open the GPU: set TORCHINDUCTOR_COMPILE_THREADS=1, or narrow CUDA_VISIBLE_DEVICES for each rank.")
		case state.JobLauncher:
			add("The launcher touches CUDA before it starts the ranks: keep models and tensors out of it, and out of module-level code.")
		case state.Subprocess, state.Bookkeeper:
			add("A rank's subprocess, such as a DataLoader worker, touches CUDA: keep it on the CPU, or hide the GPUs from it.")
		case state.NoRole:
			large := s.place.Bytes.Or(0) > contextCeilingBytes
			switch {
			case everywhere && large:
				add(adviceSplitModel)
			case everywhere:
				add(adviceGather)
			case large:
				add(adviceCheckpoint)
			}
			add([...][]string{
				timingUnknown: {adviceSetDevice, adviceCheckpoint, advicePinned, adviceImport},
				timingBefore:  {adviceImport, adviceSetDevice},
				timingWith:    {adviceSetDevice, adviceCheckpoint, adviceImport},
				timingLater:   {adviceCheckpoint, advicePinned, adviceEmptyCache},
			}[s.timing]...)
		}
	}
	return advice
}
