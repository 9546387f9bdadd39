package ui

import (
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// findingLines are one finding's sentence and advice, wrapped, and how much of them there is room for.
type findingLines struct {
	key          rowKey
	summary      []*line
	advice       [][]*line
	whole        bool // else the summary is cut to one line
	adviceShown  int
	unwrapped    *line
	aboutCurrent bool
}

func (sc *scene) wrapFinding(f state.Finding) *findingLines {
	lead := func() *line { return sc.gutter(f.Severity, true, false).space(min(sc.width/60, 1)) }
	body := plain
	if f.Severity == state.Info {
		body = muted
	}
	out := &findingLines{summary: wrapped(lead(), body, f.Summary, sc.width), unwrapped: lead().add(body, f.Summary)}
	if sc.Job(f.JobID) != nil {
		out.key = rowKey{kind: rankRow, job: f.JobID, number: worstRank(f)}
	}
	for _, advice := range f.Advice {
		out.advice = append(out.advice, wrapped(new(line).space(lead().width).add(styleOf(f.Severity), sc.bullet+" "), muted, advice, sc.width))
	}
	out.aboutCurrent = sc.isAbout(f)
	return out
}

// isAbout reports whether a finding concerns the selected rank, or its GPU.
func (sc *scene) isAbout(f state.Finding) bool {
	return sc.rank != nil && slices.ContainsFunc(f.Where, func(p state.Place) bool {
		onItsGPU := p.Host == sc.rank.Host && slices.Contains(sc.rank.GPUs, p.GPU.Or(-1)) && !sc.rank.Gone
		return f.JobID == sc.job.ID && p.Rank.Or(0) == sc.rank.Number || onItsGPU && !f.Traits.TellsOfEnd
	})
}

func (f *findingLines) lines() []*line {
	lines := []*line{f.unwrapped}
	if f.whole {
		lines = slices.Concat(f.summary, slices.Concat(f.advice[:f.adviceShown]...))
	}
	for _, l := range lines {
		l.target = f.key
	}
	return lines
}

// findingsPanel grows into the room that the layout gives it, step by step.
type findingsPanel struct {
	shown  []*findingLines
	hidden int
}

// takeSentences gives each finding a line, and then the whole of its sentence.
func (sc *scene) takeSentences(room *budget, most int) *findingsPanel {
	count := room.upTo(min(len(sc.findings), most))
	p := &findingsPanel{hidden: len(sc.findings) - count}
	for _, f := range sc.findings[:count] {
		p.shown = append(p.shown, sc.wrapFinding(f))
	}
	spent := count
	for _, f := range p.shown {
		if more := len(f.summary) - 1; spent+more <= most && room.take(more) {
			f.whole, spent = true, spent+more
		}
	}
	return p
}

// takeAdvice shows up to depth pieces of advice: for the selected rank's worst finding, or for all.
func (p *findingsPanel) takeAdvice(room *budget, depth int, forAll bool) {
	current := max(slices.IndexFunc(p.shown, func(f *findingLines) bool { return f.aboutCurrent }), 0)
	for i, f := range p.shown {
		for (forAll || i == current) && f.whole && f.adviceShown < min(depth, len(f.advice)) && room.take(len(f.advice[f.adviceShown])) {
			f.adviceShown++
		}
	}
}

func (p *findingsPanel) lines(sc *scene) []*line {
	var lines []*line
	for _, f := range p.shown {
		lines = append(lines, f.lines()...)
	}
	if p.hidden > 0 && len(lines) > 0 {
		more := text(accent, " +"+strconv.Itoa(p.hidden)+" more")
		lines[len(lines)-1].cut(sc.width-more.width, sc.ellipsis).join(more)
	}
	return lines
}

func (sc *scene) eventLines(count int) []*line {
	lines := []*line{sc.ruled(text(muted, " events"), new(line), sc.width)}
	for _, e := range slices.Backward(sc.Events[len(sc.Events)-count:]) {
		l := text(muted, " "+humanize.Clock(e.At, sc.Time)+" ")
		if e.Severity > state.Info {
			l.add(styleOf(e.Severity), e.Severity.Mark()+" ")
		}
		lines = append(lines, l.add(muted, e.Text))
	}
	return lines
}
