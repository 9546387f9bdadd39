package remote

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

const maxHosts = 4096

// validName cannot start like an option, and holds nothing that a shell would read: ssh may pass a name
// on to one, in a ProxyCommand.
var validName = regexp.MustCompile(`^\w[\w.:%-]*(@\w[\w.:%-]*)?$`)

// Expand reads a list such as "a,node[01-16,20],@hostfile". Each host comes once.
func Expand(list string) ([]string, error) {
	var names []string
	seen := map[string]bool{}
	patterns, err := patternsOf(list)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		err := expandRanges(pattern, func(name string) error {
			switch {
			case !validName.MatchString(name):
				return fmt.Errorf("%q is no host name", name)
			case len(names) == maxHosts:
				return fmt.Errorf("there are more than %d hosts", maxHosts)
			case !seen[name]:
				names = append(names, name)
				seen[name] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no host is named")
	}
	return names, nil
}

// patternsOf takes the first word of each line of a host file, as MPI and DeepSpeed write them.
func patternsOf(list string) ([]string, error) {
	var patterns []string
	for _, item := range splitList(list) {
		path, isFile := strings.CutPrefix(item, "@")
		if !isFile {
			patterns = append(patterns, item)
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
			line, _, _ = strings.Cut(line, "#")
			if fields := strings.Fields(line); len(fields) > 0 {
				patterns = append(patterns, splitList(fields[0])...)
			}
		}
	}
	return patterns, nil
}

// splitList splits at the commas outside brackets.
func splitList(list string) []string {
	depth := 0
	items := strings.FieldsFunc(list, func(r rune) bool {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		return r == ',' && depth == 0
	})
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

func expandRanges(pattern string, yield func(string) error) error {
	prefix, rest, opened := strings.Cut(pattern, "[")
	ranges, suffix, closed := strings.Cut(rest, "]")
	if !opened || !closed {
		return yield(pattern)
	}
	for span := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || last < first {
			return fmt.Errorf("%q has a bad range: write it like node[01-16]", pattern)
		}
		for n := first; n <= last; n++ {
			if err := expandRanges(fmt.Sprintf("%s%0*d%s", prefix, len(from), n, suffix), yield); err != nil {
				return err
			}
		}
	}
	return nil
}
