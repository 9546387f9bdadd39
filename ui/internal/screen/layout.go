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
	free, quiet              bool // the line of free GPUs, and the quiet line
	spaced                   bool // a blank line parts the sections
	findings                 findingsPanel
	rows, chart, events      int // in lines
	gpusAcross               int // 0 for no GPU block
}

const (
	usualEvents = 4
	maxEvents   = 12
	maxAdvice   = 3 // pieces for one finding
)

// planner hands out lines in order of worth. So as the pane shrinks the events go, then the GPUs and the chart,
// then findings are left to the rows' notes. The ranks go last.
type planner struct {
	plan
	scene *Scene
	room  budget
	// topics is how many charts there are to show.
	topics int
}

func planOf(sc *Scene) plan {
	p := planner{scene: sc, room: budget(sc.height), topics: len(sc.shownTopics())}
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
	if !p.header && sc.freeGPUs(sc.width).Width() > 0 {
		p.free = p.room.take(1)
	}
}

// takeFigures is for the chart and the GPUs at their smallest, and the rest of the rows.
func (p *planner) takeFigures() {
	sc := p.scene
	if sc.job == nil {
		p.takeGPUs()
	}
	p.takeChart()
	p.rows += p.room.upTo(min(len(sc.rows)-p.rows, 4))
	p.findings.takeAllAdvice(&p.room, 1)
	if len(sc.findings) == 1 {
		p.findings.takeCurrentAdvice(&p.room, maxAdvice)
	}
	p.takeGPUs()
	p.growCharts(minChartHeight + 1)
	p.rows += p.room.upTo(len(sc.rows) - p.rows)
}

// takeComforts spends what is left on space, events and larger sections.
func (p *planner) takeComforts() {
	sc := p.scene
	if p.header {
		sectionsBelow := 1 + min(len(p.findings.shown), 1) + min(p.chart, 1) + min(p.gpusAcross, 1)
		p.spaced = p.room.take(sectionsBelow)
	}
	p.growCharts(grid{down: 2, rows: goodChartRows}.height())
	p.findings.takeCurrentAdvice(&p.room, maxAdvice)
	p.takeEvents()
	p.growCharts(grid{down: 2, rows: goodChartRows + 1}.height())
	p.widenGPUs()
	p.growCharts(grid{down: 3, rows: goodChartRows}.height())
	p.growEvents(usualEvents)
	p.growCharts(sc.height)
	p.growEvents(maxEvents)
}

func (p *planner) takeChart() {
	if p.topics == 0 {
		return
	}
	fits := p.room.take(minChartHeight)
	if fits {
		p.chart = minChartHeight
	}
}

// growCharts takes what the charts can use of a height.
func (p *planner) growCharts(height int) {
	if p.chart > 0 {
		g := gridFor(p.topics, p.scene.width, min(height, p.chart+int(p.room)))
		p.chart += p.room.upTo(g.height() - p.chart)
	}
}

func (p *planner) growEvents(count int) {
	if p.events > 0 {
		p.events += p.room.upTo(min(len(p.scene.Events), count) - p.events)
	}
}

// takeGPUs starts with the most compact block that the width allows. It replaces the line of free GPUs.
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
	if p.free {
		needed--
	}
	fits := p.room.take(needed)
	if fits {
		p.gpusAcross = across
		p.free = false
	}
}

// widenGPUs gives each GPU a line of its own, unless half a line holds all its figures.
func (p *planner) widenGPUs() {
	if p.gpusAcross <= 1 || p.scene.width/p.gpusAcross >= fullGPUColumnWidth+trafficWidth(p.scene.shownHost()) {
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
