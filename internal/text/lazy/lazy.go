// Package lazy keeps the compiling of regular expressions out of start-up, since most runs need few of them.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles an expression on its first use.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
