package sanitize

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/text/lazy"
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }

func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

func isSeparator(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) }

func isSwitch(value string) bool {
	same := func(word string) bool { return strings.EqualFold(value, word) }
	return slices.ContainsFunc([]string{"", "true", "false", "none", "null", "yes", "no", "0", "1"}, same)
}

func isPath(value string) bool {
	const base64Only = "+="
	starts := func(start string) bool { return strings.HasPrefix(value, start) }
	return slices.ContainsFunc([]string{"/", "./", "../", "~/"}, starts) && !strings.ContainsAny(value, base64Only)
}

// isPlain is true of text, val/top1, 4096, a path, <|im_end|> and [PAD].
func isPlain(value string) bool {
	const maxCodeBytes, maxWordBytes, maxNumberBytes = 4, 14, 6
	if isSwitch(value) || isPath(value) {
		return true
	}
	if strings.ContainsAny(value, ":@") { // user:password
		return false
	}
	for part := range strings.FieldsFuncSeq(value, isSeparator) {
		isWord := len(part) <= maxWordBytes && !strings.ContainsFunc(part[1:], func(r rune) bool { return r < 'a' })
		isNumber := len(part) <= maxNumberBytes && strings.Trim(part, "0123456789") == ""
		if len(part) > maxCodeBytes && !isWord && !isNumber {
			return false
		}
	}
	return true
}

var uuid = lazy.Regexp(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// looksRandom is true of a UUID, and of text with a long run of letters and digits that is no word.
func looksRandom(value string) bool {
	const minRunBytes, uuidBytes = 16, 36
	for run := range strings.FieldsFuncSeq(value, isSeparator) {
		if len(run) >= minRunBytes && !isWordy(run) {
			return true
		}
	}
	return len(value) == uuidBytes && uuid().MatchString(value)
}

// isWordy is true of letters alone that are few enough for a word, or that are words in CamelCase.
func isWordy(run string) bool {
	const maxWordBytes, minMeanWordBytes = 19, 4
	if strings.ContainsAny(run, "0123456789") {
		return false
	}
	words := len(appendWords(nil, run))
	return len(run) >= minMeanWordBytes*words && len(run) <= maxWordBytes*words
}

// isBareKey is true of a long run that keeps changing between digits, capitals and small letters. A hash in
// hexadecimal is none, since commits and checkpoints look the same.
func isBareKey(word string) bool {
	const minBytes = 32
	if len(word) < minBytes || strings.ContainsAny(word, "_.-") || word == strings.ToLower(word) || word == strings.ToUpper(word) {
		return false
	}
	changes := 0
	for i := 1; i < len(word); i++ {
		if isDigit(word[i]) != isDigit(word[i-1]) || isUpper(word[i]) != isUpper(word[i-1]) {
			changes++
		}
	}
	return 2*changes >= len(word) && !isWordy(word)
}

// keyPrefixes are how issuers mark their keys. eyJ starts JSON in base64, as in a JWT.
var keyPrefixes = []string{
	"hf_", "api_org_", "wandb_v1_", "local-", "sk-", "sk_live_", "sk_test_", "rk_live_", "gsk_", "xai-", "pplx-", "nvapi-", "r8_",
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "gldt-", "glrt-", "pypi-", "npm_", "dckr_pat_", "dapi",
	"xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-", "AKIA", "ASIA", "AIza", "ya29.", "GOCSPX-", "KGAT_", "lsv2_", "tskey-", "hvs.", "eyJ",
}

// knownKeyAt returns where the secret part of a word starts, if it holds a key with an issuer's prefix.
func knownKeyAt(word string) (int, bool) {
	const minBodyBytes, maxBodyBytes = 12, 128
	for start := 0; start+minBodyBytes < len(word); start++ {
		if start > 0 && isAlphanumeric(word[start-1]) {
			continue
		}
		for _, prefix := range keyPrefixes {
			body, found := strings.CutPrefix(word[start:], prefix)
			if found && isKeyBody(prefix, body[:min(len(body), maxBodyBytes)]) {
				return start + len(prefix), true
			}
		}
	}
	return 0, false
}

// isKeyBody tells keys from names that start alike, such as hf_transformers and sk-learn-baseline-2024.
func isKeyBody(prefix, body string) bool {
	const minRunBytes = 12
	if prefix == "hf_" || prefix == "local-" { // common in names, and their keys have no parts
		first, _, _ := strings.Cut(strings.ReplaceAll(body, "-", "_"), "_")
		body = first
	}
	for run := range strings.FieldsFuncSeq(body, isSeparator) {
		if len(run) >= minRunBytes && (!isWordy(run) || run == strings.ToUpper(run)) {
			return true
		}
	}
	return false
}

var (
	// A password may hold a slash, but digits and a slash are a port and a path.
	credentials = lazy.Regexp(`(://)(?:[^/\s]+|[^/\s:]+:\d*[^\d/\s][^\s@]*)@`)
	// Whoever knows one of these addresses may post to it.
	webhook = lazy.Regexp(`(hooks\.slack\.com/\w+/|/api/(?:v\d+/)?webhooks/|api\.telegram\.org/bot|\.office\.com/webhook\w*/|` +
		`/bot/v2/hook/|hc-ping\.com/)[^\s"']+`)
	privateKey = lazy.Regexp(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(-----END|$)`)
)

// maskShapes hides the secrets that span several words.
func maskShapes(text string) string {
	if strings.Contains(text, "://") && strings.Contains(text, "@") {
		text = credentials().ReplaceAllString(text, "${1}"+masked+"@")
	}
	if strings.Contains(text, "hook") || strings.Contains(text, "telegram.") || strings.Contains(text, "hc-ping.") {
		text = webhook().ReplaceAllString(text, "${1}"+masked)
	}
	if hasKeyMark(text) {
		text = privateKey().ReplaceAllString(text, "${1}"+masked+"${2}")
	}
	return text
}

// keyBodyLine is a full line of a PEM body, which has 64 characters or a few more.
var keyBodyLine = lazy.Regexp(`[A-Za-z0-9+/]{60}`)

// MaskKeyBodies hides, in place, the lines of a private key that is printed over several, which Line cannot know
// for secret. One of the key's two marks is enough, since the other may have scrolled away or be yet to come.
func MaskKeyBodies(lines []string) {
	if !slices.ContainsFunc(lines, hasKeyMark) {
		return
	}
	followsFull := false
	for i, line := range lines {
		isFull := keyBodyLine().MatchString(line)
		precedesEnd := i+1 < len(lines) && hasKeyMark(lines[i+1]) && strings.Contains(lines[i+1], "-----END")
		if (isFull || followsFull || precedesEnd) && !hasKeyMark(line) { // the body's last line may be short
			lines[i] = masked
		}
		followsFull = isFull
	}
}

func hasKeyMark(text string) bool { return strings.Contains(text, "PRIVATE KEY-----") }
