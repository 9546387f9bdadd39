package smilog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// line is one line that is not blank, without its quoting and colours.
type line struct {
	text    string
	number  int
	unended bool // the file ends with no line end, so the line may be cut short
}

func eachLine(r io.Reader, take func(line) error) (err error) {
	const bufferBytes = 256 << 10
	decoded := transform.NewReader(bufio.NewReaderSize(r, bufferBytes), textunicode.BOMOverride(transform.Nop))
	text := bufio.NewReader(&withoutNULs{r: decoded})
	if err := refuseBinary(text); err != nil {
		return err
	}
	number := 0
	screen := screen{show: func(raw string) {
		number++
		bare := strings.TrimRight(raw, "\r\n")
		l := line{text: plain(bare), number: number, unended: bare == raw}
		if l.text != "" && err == nil {
			err = take(l)
		}
	}}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxLineBytes+maxLineEndBytes)
	scanner.Split(screen.cut)
	for err == nil && scanner.Scan() {
		screen.write(scanner.Text())
	}
	screen.leave()
	switch {
	case err != nil || scanner.Err() == nil:
		return err
	case errors.Is(scanner.Err(), bufio.ErrTooLong):
		return fmt.Errorf("line %d: its length in bytes is past the limit of %d", number+1, maxLineBytes)
	}
	return fmt.Errorf("line %d: %w", number+1, scanner.Err())
}

const maxHoleGiB = 4

// withoutNULs drops the holes that a crash or logrotate's copytruncate leaves in a log.
type withoutNULs struct {
	r         io.Reader
	holeBytes int64
}

func (w *withoutNULs) Read(p []byte) (int, error) {
	nul := []byte{0}
	for w.holeBytes <= maxHoleGiB<<30 {
		n, err := w.r.Read(p)
		if err != nil || bytes.Count(p[:n], nul) < n {
			w.holeBytes = 0
			return copy(p, bytes.ReplaceAll(p[:n], nul, nil)), err
		}
		w.holeBytes += int64(n)
	}
	return 0, fmt.Errorf("a block of NUL bytes is past the limit of %d GiB", maxHoleGiB)
}

const maxLineEndBytes = len("\r\r\n")

// cutLine returns a line with its end: LF, CRLF, the CRCRLF of text mode, or a lone CR, as progress bars write.
func cutLine(data []byte, atEOF bool) (advance int, token []byte, err error) {
	end := slices.IndexFunc(data, func(b byte) bool { return b == '\n' || b == '\r' })
	if end < 0 && atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	if end < 0 || data[end] == '\r' && end+maxLineEndBytes > len(data) && !atEOF {
		return 0, nil, nil
	}
	ahead := data[end:min(end+maxLineEndBytes, len(data))]
	if rest := bytes.TrimLeft(ahead, "\r"); bytes.HasPrefix(rest, []byte("\n")) {
		end += len(ahead) - len(rest)
	}
	return end + 1, data[:end+1], nil
}

// plain undoes what terminals, web pages and mail do to a line.
func plain(text string) string {
	text = strings.ReplaceAll(text, "&nbsp;", " ")
	if strings.Contains(text, escape) {
		text = ansi.Strip(strings.ToValidUTF8(text, " "))
	}
	if slices.ContainsFunc([]byte(text), func(b byte) bool { return b < ' ' || b > '~' }) {
		text = strings.Map(plainRune, text)
	}
	return strings.TrimRight(strings.TrimLeft(text, "> "), " ")
}

func plainRune(r rune) rune {
	switch {
	case r != '\t' && unicode.IsSpace(r) || r == unicode.ReplacementChar:
		return ' '
	case r != '\t' && unicode.IsControl(r) || r == '\ufeff' || r == '\u200b': // cat leaves BOMs
		return -1
	case r >= '！' && r <= '～': // full-width forms
		return r - '！' + '!'
	}
	return r
}

// binaryByte matches the control characters that neither a terminal nor a crash leaves in a log.
var binaryByte = regexp.MustCompile(`[\x01-\x06\x10-\x1a\x1c-\x1f]`)

func refuseBinary(text *bufio.Reader) error {
	head, err := text.Peek(512)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(head) == 0:
		return ErrEmpty
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("this is a zip archive or a workbook: unpack it, or save the sheet as CSV")
	case len(binaryByte.FindAll(head, -1)) > len(head)/20:
		return cmp.Or(otherTool(line{text: string(head)}), errors.New("this is not text, so it is no nvidia-smi table or CSV log"))
	}
	return nil
}

// ErrEmpty is the error for an input that holds nothing.
var ErrEmpty = errors.New("the input is empty")

// otherTools are those whose files people take for nvidia-smi's logs, each with a line that gives it away.
var otherTools = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"the output of gpustat", regexp.MustCompile(`\[\d+\] .*\|.*\d+ / +\d+ MB|"query_time":`)},
	{"the output of nvidia-smi pmon", regexp.MustCompile(`(?i)#.*\bgpu[ ,]+pid[ ,]+type\b`)},
	{"the output of nvidia-smi dmon", regexp.MustCompile(`(?i)#.*\bgpu[ ,]+(?:pwr|sm|fb|mclk|rxpci|pviol|sbecc)\b`)},
	{"W&B's system metrics", regexp.MustCompile(`^:W&B|system[./]gpu\.(?:process\.)?\d+\.`)},
}

// otherTool returns the refusal for a file that turns out to hold nothing else, if this line names its tool.
func otherTool(l line) error {
	const maxLines, maxBytes = 100, 64 << 10
	if l.number > maxLines {
		return nil
	}
	for _, tool := range otherTools {
		if tool.pattern.MatchString(l.text[:min(len(l.text), maxBytes)]) {
			return fmt.Errorf("this is %s, which ddptop does not read; log with `ddptop record`, or with "+
				"`nvidia-smi --query-gpu=timestamp,index,memory.used,memory.total,utilization.gpu --format=csv -l 1`", tool.name)
		}
	}
	return nil
}
