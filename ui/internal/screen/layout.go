package screen

// budget is the lines that are still free.
type budget int

// take claims all of count lines, or none.
func (b *budget) take(count int) bool {
	if count > int(*b) {
		return false
	}
	*b -= budget(count)
	return true
}

// upTo claims as many of count lines as there are.
func (b *budget) upTo(count int) int {
	count = max(min(count, int(*b)), 0)
	*b -= budget(count)
	return count
}

// plan is how the overview's height is shared out.
type plan struct {
	header, headings, keyBar bool
	idle, quiet              bool // the line of idle GPUs, and the quiet line
	spaced                   bool // a blank line parts the sections
	findings                 findingsPanel
	rows, chart, events      int // in lines
	gpusAcross               int // 0 for no GPU block
}

const (
	minChartHeight = 7
	maxChartHeight = 32
	maxEvents      = 6
	maxAdvice      = 3 // pieces for one finding
)

// planner hands out lines in order of worth. So as the pane shrinks the events go, then the GPUs and the chart,
// then findings are left to the rows' notes. The ranks go last.
type planner struct {
	plan
	scene *Scene
	room  budget
}

func planOf(sc *Scene) plan {
	p := planner{scene: sc, room: budget(sc.height)}
	p.takeEssentials()
	p.takeFigures()
	p.takeComforts()
	return p.plan
}

// takeEssentials is for the ranks, the bars and what is wrong.
func (p *planner) takeEssentials() {
	sc := p.scene
	core := 0
	for _, r := range sc.rows {
		if !r.spare {
			core++
		}
	}
	if core > sc.height-2 {
		// It has to scroll anyway, so it may as well leave room for the rest.
		core = max(sc.height*55/100, min(sc.height, 4))
	}
	p.rows = p.room.upTo(max(core, 1))
	p.keyBar = p.room.take(1)
	if len(sc.rows) > 0 {
		p.headings = p.room.take(1)
	}
	if !p.headings || int(p.room) > min(len(sc.findings), 2) {
		p.header = p.room.take(1)
	}
	p.findings = takeSentences(sc, &p.room, max(sc.height/4, 2))
	p.findings.takeCurrentAdvice(&p.room, 1)
	if len(sc.quietNotes()) > 0 {
		p.quiet = p.room.take(1)
	}
	if sc.idleGPUs() != nil {
		p.idle = p.room.take(1)
	}
}

// takeFigures is for the chart and the GPUs at their smallest, and the rest of the rows.
func (p *planner) takeFigures() {
	sc := p.scene
	if sc.job == nil {
		p.takeGPUs()
	} else if len(sc.job.Ranks) > 0 {
		p.takeChart()
	}
	p.rows += p.room.upTo(min(len(sc.rows)-p.rows, 4))
	p.findings.takeAllAdvice(&p.room, 1)
	if len(sc.findings) == 1 {
		p.findings.takeCurrentAdvice(&p.room, maxAdvice)
	}
	p.takeGPUs()
	p.growChart(2)
	p.rows += p.room.upTo(len(sc.rows) - p.rows)
}

// takeComforts spends what is left on space, events and larger sections.
func (p *planner) takeComforts() {
	sc := p.scene
	if p.header {
		sectionsBelow := 1 + min(len(p.findings.shown), 1) + min(p.chart, 1) + min(p.gpusAcross, 1)
		p.spaced = p.room.take(sectionsBelow)
	}
	p.takeEvents()
	p.growChart(3)
	p.widenGPUs()
	p.findings.takeCurrentAdvice(&p.room, maxAdvice)
	if p.events > 0 {
		p.events += p.room.upTo(min(len(sc.Events), maxEvents) - p.events)
	}
	p.growChart(maxChartHeight - p.chart)
}

func (p *planner) takeChart() {
	fits := p.room.take(minChartHeight)
	if fits {
		p.chart = minChartHeight
	}
}

func (p *planner) growChart(lines int) {
	if p.chart > 0 {
		p.chart += p.room.upTo(lines)
	}
}

// takeGPUs starts with the most compact block that the width allows. It replaces the line of idle GPUs.
func (p *planner) takeGPUs() {
	gpus := len(p.scene.shownHost().GPUs)
	if p.gpusAcross > 0 || gpus == 0 {
		return
	}
	across := 1
	if gpus > 2 && p.scene.width/2 > minGPUColumnWidth {
		across = 2
	}
	needed := p.scene.gpuBlockHeight(across)
	if p.idle {
		needed--
	}
	fits := p.room.take(needed)
	if fits {
		p.gpusAcross = across
		p.idle = false
	}
}

// widenGPUs gives each GPU a line of its own.
func (p *planner) widenGPUs() {
	if p.gpusAcross <= 1 {
		return
	}
	fits := p.room.take(p.scene.gpuBlockHeight(1) - p.scene.gpuBlockHeight(p.gpusAcross))
	if fits {
		p.gpusAcross = 1
	}
}

func (p *planner) takeEvents() {
	if len(p.scene.Events) == 0 || p.room < 3 {
		return
	}
	heading := 1
	if p.spaced {
		heading++
	}
	p.events = p.room.upTo(heading+min(len(p.scene.Events), 2)) - heading
}
