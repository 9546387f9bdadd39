package proc

import (
	"bytes"
	"strings"
)

// readLine returns a file of one line without its newline, or "" if it cannot be read.
func readLine(path string) string {
	text, _ := readFile(path)
	return strings.TrimSpace(string(text))
}

// lineAfter returns the rest of the first line that starts with a label, or "".
func lineAfter(text []byte, label string) string {
	for line := range bytes.Lines(text) {
		if rest, found := bytes.CutPrefix(line, []byte(label)); found {
			return string(bytes.TrimSpace(rest))
		}
	}
	return ""
}
