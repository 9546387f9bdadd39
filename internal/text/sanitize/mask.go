package sanitize

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/text/lazy"
)

const masked = "***"

// maxPasses bounds the repeats that make masking final. Cleaning, or one mask, can bring another secret to light.
const maxPasses = 8

var (
	// name=value, "name": "value" and environ["name"] = "value".
	assigns = lazy.Regexp(`^\\?["']?\]?(?:[ \t]*=|:)[ \t]*`)
	// --name value, maybe over two lines, and '--name', 'value' as Python prints a command.
	precedes   = lazy.Regexp(`^(?:["'],\s*|(?:\s|\\\s)+)`)
	anyValue   = lazy.Regexp(`^(?:(?i:bearer|basic|token) +)?(\\?"[^"]*"?|'[^']*'?|[^\s"']+)`)
	queryValue = lazy.Regexp(`^([^\s"'&]+)`)
)

// Line masks and cleans one line of free text. It hides values whose name or command says that they are secret, and
// those that give themselves away by their shape.
func Line(text string) string {
	for range maxPasses {
		var m masker
		next := Clean(m.text(text))
		if next == text {
			break
		}
		text = next
	}
	return text
}

// ClippedLine is Line, cut to at most limitBytes. It masks first, since a secret that is cut may lose its shape.
func ClippedLine(text string, limitBytes int) string {
	return Clip(Line(text), limitBytes)
}

// Args masks and cleans a command line, where a flag's value may be the next argument.
func Args(args []string) []string {
	for pass := 1; ; pass++ {
		var m masker
		next := m.args(args)
		if pass == maxPasses || slices.Equal(next, args) {
			return next
		}
		args = next
	}
}

// Variable masks and cleans the value of an environment variable.
func Variable(name, value string) string {
	level := secrecyOf(name)
	line := Line(value)
	if level.hides(value) || level.hides(line) {
		return masked
	}
	return line
}

// masker reads words in order, and remembers the command that they belong to.
type masker struct{ command command }

func (m *masker) args(args []string) []string {
	out := make([]string, len(args))
	expected := ordinary
	for i, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		isScript := i > 0 && args[i-1] == "-c"
		level := expected
		expected = m.secrecyAfter(arg)
		switch {
		case !isNextFlag(arg, level) && level.hides(arg):
			out[i] = masked
			expected = ordinary
		case !isScript && isWord(strings.TrimLeft(name, "+")) && secrecyOf(name).hides(value):
			out[i] = Clean(m.text(name)) + "=" + masked // spaces and all
		default:
			out[i] = Clean(m.text(arg))
		}
	}
	return out
}

// isNextFlag reports whether what follows a name is another flag, and not its value.
func isNextFlag(value string, level secrecy) bool {
	value = strings.TrimLeft(value, `"'`)
	return strings.HasPrefix(value, "--") || level < certain && strings.HasPrefix(value, "-")
}

// secrecyAfter judges what follows a word with only a space between. A word that is no flag may be prose, as in
// "HF_TOKEN is not set", so it counts in full only where it is written as yacs writes a setting.
func (m *masker) secrecyAfter(word string) secrecy {
	if slices.Contains(m.command.flags, word) {
		return certain
	}
	if !isWord(word) {
		return ordinary
	}
	level := secrecyOf(word)
	if level == ordinary || word[0] == '-' {
		return level
	}
	isCapitals := word == strings.ToUpper(word)
	switch {
	case isCapitals && strings.Contains(strings.Trim(word, "."), "."):
		return level
	case isCapitals || word == "Bearer" || strings.ContainsAny(strings.Trim(word, "."), "_."):
		return min(level, likely)
	}
	return possible
}

func isWordByte(c byte) bool { return isAlphanumeric(c) || c == '_' || c == '.' || c == '-' }

func wordEnd(text string, start int) int {
	for start < len(text) && isWordByte(text[start]) {
		start++
	}
	return start
}

func isWord(text string) bool { return text != "" && wordEnd(text, 0) == len(text) }

func (m *masker) text(text string) string {
	text = maskShapes(text)
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text); {
		end := wordEnd(text, at)
		if end == at {
			if strings.IndexByte(";|&", text[at]) >= 0 {
				m.command = command{}
			}
			at++
			continue
		}
		from, to := m.secretAt(text, at, end)
		at = max(end, to)
		if from < to {
			out.WriteString(text[copied:from])
			out.WriteString(masked)
			copied = to
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// secretAt returns the span of the secret that the word text[start:end] holds or names. It is empty if there is none.
func (m *masker) secretAt(text string, start, end int) (from, to int) {
	word := text[start:end]
	var before byte
	if start > 0 {
		before = text[start-1]
	}
	if at, found := knownKeyAt(word); found {
		return start + at, end
	}
	inPath := before == '/' || strings.HasPrefix(text[end:], "/")
	if !inPath && (isBareKey(word) || m.command.operand.hides(word)) {
		return start, end
	}
	if named, found := commandNamed(word); found {
		m.command = named
	}
	for _, flag := range m.command.flags {
		if len(flag) == len("-p") && strings.HasPrefix(word, flag) && word != flag { // -pSECRET
			m.command.flags = nil
			return valueAt(text, start+len(flag), certain, false)
		}
	}
	isOwnFlag := slices.Contains(m.command.flags, word)
	level := secrecyOf(word)
	afterSpace := ordinary
	if isOwnFlag || level != ordinary {
		afterSpace = m.secrecyAfter(word)
	}
	if isOwnFlag {
		level = certain
		m.command.flags = nil // in sshpass -p SECRET ssh -p 22, the second is ssh's
	}
	if level == ordinary || end == len(text) {
		return 0, 0
	}
	if gap := assigns().FindString(text[end:]); gap != "" {
		inQuery := gap == "=" && (before == '?' || before == '&' && !strings.HasSuffix(text[:start], "&&"))
		return valueAt(text, end+len(gap), level, inQuery)
	}
	if gap := precedes().FindString(text[end:]); gap != "" {
		return valueAt(text, end+len(gap), afterSpace, false)
	}
	return 0, 0
}

// valueAt returns the span of the value that starts at an offset, if it is to be hidden.
func valueAt(text string, offset int, level secrecy, inQuery bool) (from, to int) {
	pattern := anyValue
	if inQuery {
		pattern = queryValue
	}
	// A doubtful value is judged by its start, or a chain of such names would each read all the rest.
	const maxJudgedBytes = 256
	rest := text[offset:]
	span := pattern().FindStringSubmatchIndex(rest[:min(len(rest), maxJudgedBytes)])
	if span == nil {
		return 0, 0
	}
	value := rest[span[2]:span[3]]
	if isNextFlag(value, level) || !level.hides(value) {
		return 0, 0
	}
	span = pattern().FindStringSubmatchIndex(rest)
	return offset + span[2], offset + span[3]
}
