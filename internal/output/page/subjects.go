package page

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/figure"
	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// subject is a rank, a GPU, a host or a job: what one line of a plot is about.
type subject struct {
	// tag is written on its line, and name in the legend.
	tag, name string
	// number is known where the tag is just that, so that several can be named as a range.
	number  opt.Value[int]
	history figure.History
	// limits has what a figure cannot pass, where that has no history.
	limits map[figure.ID]opt.Value[int64]
	// flagged is true if a warning names it.
	flagged bool
}

// nouns say what the subjects of each scope are.
var nouns = map[figure.Scope]string{figure.OfRank: "rank", figure.OfGPU: "GPU", figure.OfHost: "host", figure.OfJob: "job"}

// limitFigures are drawn as a limit in the plot of their key, and have no plot of their own.
var limitFigures = map[figure.ID]figure.ID{figure.RankRAMUsed: figure.RankRAMLimit, figure.RankShmUsed: figure.RankShmSize}

var limitNames = map[figure.ID]string{
	figure.RankMemory: "card size", figure.GPUMemoryUsed: "card size", figure.GPUPower: "power limit",
	figure.RankRAMUsed: "RAM limit", figure.RankShmUsed: "its size", figure.HostRAMUsed: "total RAM",
}

func rankSubjects(s *state.State, j *state.Job, findings []state.Finding) []subject {
	var subjects []subject
	for i := range j.Ranks {
		r := &j.Ranks[i]
		one := subject{
			tag: strconv.Itoa(r.Number), name: "rank " + humanize.RankNumber(r), number: opt.Of(r.Number), history: r.History,
			limits:  map[figure.ID]opt.Value[int64]{figure.RankMemory: cardSize(s, r)},
			flagged: len(warningsOf(findings, r)) > 0,
		}
		if j.Lone {
			one.name = "pid " + humanize.RankPID(r)
		}
		subjects = append(subjects, one)
	}
	return subjects
}

// cardSize is unknown for a rank of several GPUs, whose memory is a sum, and for one that has left a MIG instance.
func cardSize(s *state.State, r *state.Rank) opt.Value[int64] {
	if len(r.GPUs) != 1 {
		return opt.Value[int64]{}
	}
	if g := s.GPU(r.Host, r.GPUs[0]); g != nil && len(g.Instances) == 0 {
		return g.TotalBytes
	}
	return r.CardMemory.TotalBytes
}

// machineSubjects has the hosts and the GPUs of a job, or all of them if j is nil.
func machineSubjects(s *state.State, j *state.Job, findings []state.Finding) (hosts, gpus []subject) {
	for i := range s.Hosts {
		h := &s.Hosts[i]
		cards := h.GPUs
		if j != nil {
			ranks := list.Filter(j.Ranks, func(r state.Rank) bool { return r.Host == h.Name })
			cards = list.Filter(cards, func(g state.GPU) bool {
				return slices.ContainsFunc(ranks, func(r state.Rank) bool { return slices.Contains(r.GPUs, g.Index) })
			})
		}
		if len(cards) == 0 {
			continue
		}
		host := subject{
			tag: strconv.Itoa(i + 1), name: h.Name, history: h.History,
			limits: map[figure.ID]opt.Value[int64]{figure.HostRAMUsed: h.Load.RAMTotalBytes},
		}
		hosts = append(hosts, host)
		for k := range cards {
			gpu := gpuSubject(&cards[k], findings)
			if len(s.Hosts) > 1 {
				gpu.tag = host.tag + ":" + gpu.tag
				gpu.name = h.Name + " " + gpu.name
				gpu.number = opt.Value[int]{}
			}
			gpus = append(gpus, gpu)
		}
	}
	return hosts, gpus
}

func gpuSubject(g *state.GPU, findings []state.Finding) subject {
	isHere := func(p state.Place) bool { return p.Host == g.Host && p.GPU == opt.Of(g.Index) }
	return subject{
		tag: strconv.Itoa(g.Index), name: fmt.Sprintf("GPU %d", g.Index), number: opt.Of(g.Index), history: g.History,
		limits: map[figure.ID]opt.Value[int64]{
			figure.GPUMemoryUsed: g.TotalBytes,
			figure.GPUPower:      opt.If(int64(g.PowerCapMilliW.Or(0)), g.PowerCapMilliW.Known()),
		},
		flagged: slices.ContainsFunc(findings, func(f state.Finding) bool {
			return f.Severity > state.Info && slices.ContainsFunc(f.Where, isHere)
		}),
	}
}

// nameOfAll gives "rank 3", "ranks 0-7" or "16 GPUs".
func nameOfAll(subjects []subject, noun string) string {
	switch {
	case len(subjects) == 1:
		return subjects[0].name
	case subjects[0].number.Known():
		return humanize.Numbered(noun, list.Map(subjects, func(s subject) int { return s.number.Or(0) }))
	}
	return humanize.Count(len(subjects), noun)
}
