package sanitize

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const masked = "***"

var (
	// name=value, "name": "value", '--name', 'value' as Python prints a command, or --name value as after `bash -c`.
	assignment = regexp.MustCompile(`([\w.-]+)\\?["']?(?:[ \t]*=|:)[ \t]*|(--?[\w.-]+)(?:["'],\s*|(?:\s|\\\n)+)`)
	value      = regexp.MustCompile(`^(?:\\?"[^"]*"?|'[^']*'?|[^\s"']+)`)
	// A password may hold a slash, but digits and a slash are a port and a path.
	credentials = regexp.MustCompile(`(://)(?:[^/\s]+|[^/\s:]+:\d*[^\d/\s][^\s@]*)@`)
	knownKey    = regexp.MustCompile(`(^|[^A-Za-z0-9])(hf_[A-Za-z0-9]{8,}|sk-[\w-]{8,})`)
	bearer      = regexp.MustCompile(`\b(Bearer )[\w.~+/=-]{8,}`)
)

// Mask hides the secrets in free text: values whose name ends in token, key, secret or password,
// credentials in URLs, and keys that give themselves away by their prefix.
func Mask(text string) string {
	if strings.ContainsAny(text, "=:, \t\n") {
		text = maskAssignments(text)
		text = credentials.ReplaceAllString(text, "${1}"+masked+"@")
		text = bearer.ReplaceAllString(text, "${1}"+masked)
	}
	if strings.Contains(text, "hf_") || strings.Contains(text, "sk-") {
		text = knownKey.ReplaceAllStringFunc(text, maskKnownKey)
	}
	return text
}

func maskKnownKey(match string) string {
	parts := knownKey.FindStringSubmatch(match)
	before, key := parts[1], parts[2]
	const maxWordLength = len("hf_transformers")
	looksRandom := strings.ContainsFunc(key, func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) })
	if len(key) <= maxWordLength && !looksRandom {
		return match
	}
	return before + key[:3] + masked
}

func maskAssignments(text string) string {
	var out strings.Builder
	for {
		at := assignment.FindStringSubmatchIndex(text)
		if at == nil {
			return out.String() + text
		}
		name := text[at[0]:max(at[3], at[5])] // whichever of the two groups matched
		out.WriteString(text[:at[1]])
		text = text[at[1]:]
		secret := value.FindString(text)
		isNextFlag := strings.HasPrefix(strings.TrimLeft(secret, `"'`), "--")
		if secret != "" && !isNextFlag && namesSecret(name) {
			out.WriteString(masked)
			text = text[len(secret):]
		}
	}
}

// Args masks and cleans a command line, where a flag's value may be the next argument.
func Args(args []string) []string {
	out := make([]string, len(args))
	for i, arg := range args {
		name, _, assigns := strings.Cut(arg, "=")
		isScript := i > 0 && args[i-1] == "-c"
		switch {
		case i > 0 && takesSecret(args[i-1]) && !strings.HasPrefix(arg, "--"):
			out[i] = masked
		case assigns && !isScript && !strings.ContainsAny(name, " \t:") && namesSecret(name):
			out[i] = Clean(name) + "=" + masked
		default:
			out[i] = Line(arg)
		}
	}
	return out
}

// Variable masks and cleans the value of an environment variable.
func Variable(name, value string) string {
	if namesSecret(name) {
		return masked
	}
	return Line(value)
}

func takesSecret(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg, "= ") && namesSecret(arg)
}

func namesSecret(name string) bool {
	word := name[strings.LastIndexAny(name, "-_.")+1:]
	if hump := strings.LastIndexFunc(word, unicode.IsUpper); hump > 0 && hump < len(word)-1 {
		word = word[hump:] // apiKey
	}
	word = strings.ToLower(word)
	endsIn := func(ending string) bool { return strings.HasSuffix(word, ending) } // PGPASSWORD, but not monkey
	return word == "key" || slices.ContainsFunc([]string{"token", "secret", "password", "passwd", "apikey"}, endsIn)
}
