package metrics

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Gauge describes a metric.
type Gauge struct {
	Name, Help string
	Labels     []string
}

func describe(name, help string, labels ...string) *Gauge {
	return &Gauge{Name: "ddptop_" + name, Help: help, Labels: labels}
}

// gauges is one scrape: the value of each series, by its labels as they are written.
type gauges map[*Gauge]map[string]float64

var (
	helpEscapes  = strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	labelEscapes = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)
)

// set takes a value for each of the gauge's Labels.
func (g gauges) set(gauge *Gauge, value float64, labels ...string) {
	pairs := make([]string, len(labels))
	for i, label := range labels {
		pairs[i] = gauge.Labels[i] + `="` + labelEscapes.Replace(strings.ToValidUTF8(label, "\uFFFD")) + `"`
	}
	slices.Sort(pairs)
	series := ""
	if len(pairs) > 0 {
		series = "{" + strings.Join(pairs, ",") + "}"
	}
	if g[gauge] == nil {
		g[gauge] = map[string]float64{}
	}
	g[gauge][series] = value
}

// text is Prometheus's text format, version 0.0.4.
func (g gauges) text() string {
	var out strings.Builder
	byName := func(a, b *Gauge) int { return strings.Compare(a.Name, b.Name) }
	for _, gauge := range slices.SortedFunc(maps.Keys(g), byName) {
		fmt.Fprintf(&out, "# HELP %s %s\n# TYPE %[1]s gauge\n", gauge.Name, helpEscapes.Replace(gauge.Help))
		for _, series := range slices.Sorted(maps.Keys(g[gauge])) {
			fmt.Fprintf(&out, "%s%s %g\n", gauge.Name, series, g[gauge][series])
		}
	}
	return out.String()
}
