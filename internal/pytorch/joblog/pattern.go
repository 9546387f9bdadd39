package joblog

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/text/lazy"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// pattern is a regular expression that is compiled on first use.
type pattern func() *regexp.Regexp

func anyOf(alternatives ...string) pattern {
	return lazy.Regexp(strings.Join(alternatives, "|"))
}

// beginsWith anchors them together, since regexp tries each place in a line for alternatives that are anchored one by one.
func beginsWith(alternatives ...string) pattern {
	return anyOf(`^(?:` + strings.Join(alternatives, "|") + `)`)
}

func (p pattern) matches(text string) bool { return p().MatchString(text) }

// capture returns the first group that holds any text.
func (p pattern) capture(text string) string {
	for i, group := range p().FindStringSubmatch(text) {
		if i > 0 && group != "" {
			return group
		}
	}
	return ""
}

func (p pattern) number(text string) opt.Value[int] {
	n, err := strconv.Atoi(p.capture(text))
	return opt.If(n, err == nil)
}
