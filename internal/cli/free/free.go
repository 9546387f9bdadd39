// Package free picks GPUs for a job that is about to start.
package free

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// SettleTime is how long a card must stay free. One that is between two runs of a script is free for a moment.
const SettleTime = 5 * time.Second

// Request says what is wanted.
type Request struct {
	Count int
	// FreeBytes, unless it is 0, accepts a card that has this much free, whoever else uses it.
	FreeBytes int64
	// IDs narrow the choice, as state.Filter's GPUs do.
	IDs []string
	// Settles takes only cards that have been free for SettleTime.
	Settles bool
}

// Answer has either Devices or a Shortage.
type Answer struct {
	// Devices is a value for CUDA_VISIBLE_DEVICES.
	Devices string
	// Shortage says what is wanted and what there is, as in "2 GPUs with no compute process: GPU 3 is free, ...".
	Shortage string
	// Hopeless is true if no wait can end the shortage.
	Hopeless bool
	// Assumption is what had to be taken on trust, if anything.
	Assumption string
}

// Picker answers one Request from look after look.
type Picker struct {
	request   Request
	cuda      cudaView
	freeSince map[string]time.Time // by UUID
}

// NewPicker reads CUDA's variables through lookupEnv.
func NewPicker(request Request, lookupEnv func(string) (string, bool)) *Picker {
	return &Picker{request: request, cuda: newCUDAView(lookupEnv)}
}

// Forget makes every card settle again, as it must after a time in which none could be seen.
func (p *Picker) Forget() { p.freeSince = nil }

// Pick takes a look at one host, with all its cards.
func (p *Picker) Pick(s *state.State, now time.Time) Answer {
	all := s.Hosts[0].GPUs
	visible, assumption := p.cuda.visible(all)
	filter := state.Filter{GPUs: p.request.IDs}
	cards := list.Filter(visible, func(g state.GPU) bool { return filter.KeepsGPU(g.GPU) })

	byStatus := map[status][]state.GPU{}
	freeSince := map[string]time.Time{}
	for _, g := range cards {
		status := p.statusOf(s, &g)
		if status == isFree && p.request.Settles {
			freeSince[g.UUID] = cmp.Or(p.freeSince[g.UUID], now)
			if now.Sub(freeSince[g.UUID]) < SettleTime {
				status = isSettling
			}
		}
		byStatus[status] = append(byStatus[status], g)
	}
	p.freeSince = freeSince

	answer := Answer{Assumption: assumption}
	if len(byStatus[isFree]) >= p.request.Count {
		answer.Devices = spellForCUDA(emptiest(byStatus[isFree], p.request.Count), all)
		return answer
	}
	possible := len(cards) - len(byStatus[isDenied]) - len(byStatus[isSplit]) - len(byStatus[isTooSmall])
	allTooSmall := len(byStatus[isTooSmall]) > 0 && possible == len(byStatus[isUnreadable])
	// An unreadable card may come back, but among like cards it is no larger than the others.
	answer.Hopeless = possible < p.request.Count || allTooSmall && !areUnlike(all)
	answer.Shortage = p.wanted() + ": " + strings.Join(append(p.scope(len(cards)), describe(byStatus)...), "; ")
	return answer
}

// status is whether a card can be given, or why not. It is spelt as what follows "GPU 0 is".
type status string

const (
	isFree       status = "free"
	isSettling   status = "free, but not yet for long enough"
	isInUse      status = "in use"
	isUnreadable status = "unreadable"
	isFaulty     status = "faulty"
	isDenied     status = "closed to you"
	isSplit      status = "split by MIG"
	isTooSmall   status = "too small"
)

func (p *Picker) statusOf(s *state.State, g *state.GPU) status {
	memory := g.MemoryOf(opt.Value[int]{})
	freeBytes := memory.FreeBytes.Or(0)
	wantedBytes := p.request.FreeBytes
	switch {
	case g.Denied:
		return isDenied
	case len(g.Instances) > 0:
		return isSplit
	case g.Err != "" || !memory.UsedBytes.Known() || !memory.FreeBytes.Known():
		return isUnreadable
	case wantedBytes > freeBytes+memory.UsedBytes.Or(0): // the driver's reserve is never free
		return isTooSmall
	case s.HasCriticalFault(g):
		return isFaulty
	case wantedBytes > 0 && freeBytes >= wantedBytes, wantedBytes == 0 && s.IsFree(g):
		return isFree
	case wantedBytes == 0 && g.RowsUnavailable:
		return isUnreadable
	}
	return isInUse
}

// emptiest returns them in index order. It goes by whole MiB, as nvidia-smi shows them.
func emptiest(cards []state.GPU, count int) []state.GPU {
	byIndex := func(a, b state.GPU) int { return cmp.Compare(a.Index, b.Index) }
	slices.SortFunc(cards, func(a, b state.GPU) int {
		return cmp.Or(cmp.Compare(a.UsedBytes.Or(0)/sample.MiB, b.UsedBytes.Or(0)/sample.MiB), byIndex(a, b))
	})
	return slices.SortedFunc(slices.Values(cards[:count]), byIndex)
}

func (p *Picker) wanted() string {
	gpus := humanize.Count(p.request.Count, "GPU")
	if p.request.FreeBytes > 0 {
		return gpus + " with " + humanize.Size(p.request.FreeBytes) + " free"
	}
	return gpus + " with no compute process"
}

// scope says what limits the choice, where that leaves too few cards.
func (p *Picker) scope(cards int) []string {
	if cards >= p.request.Count {
		return nil
	}
	var limits []string
	if value, isSet := p.cuda.visibleDevices.Get(); isSet {
		limits = append(limits, fmt.Sprintf("%s=%q", visibleDevicesName, value))
	}
	if len(p.request.IDs) > 0 {
		limits = append(limits, "-i")
	}
	if len(limits) == 0 {
		return []string{"this host has " + strconv.Itoa(cards)}
	}
	return []string{fmt.Sprintf("%s %s %d", humanize.List(limits), humanize.Verb(len(limits), "leave"), cards)}
}

func describe(byStatus map[status][]state.GPU) []string {
	var clauses []string
	for _, status := range []status{isFree, isSettling, isInUse, isUnreadable, isFaulty, isDenied, isSplit, isTooSmall} {
		indices := list.Map(byStatus[status], func(g state.GPU) int { return g.Index })
		switch {
		case len(indices) == 1:
			clauses = append(clauses, humanize.Numbered("GPU", indices)+" is "+string(status))
		case len(indices) > 1:
			clauses = append(clauses, humanize.Numbered("GPU", indices)+" are "+string(status))
		}
	}
	return clauses
}
