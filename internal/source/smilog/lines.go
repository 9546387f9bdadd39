package smilog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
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

func eachLine(r io.Reader, take func(line) error) error {
	text := bufio.NewReader(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)))
	if err := refuseOtherFiles(text); err != nil {
		return err
	}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes+maxLineEndBytes)
	scanner.Split(cutLine)
	number := 1
	for ; scanner.Scan(); number++ {
		bare := bytes.TrimRight(scanner.Bytes(), "\r\n\x00")
		l := line{text: plain(string(bare)), number: number, unended: !bytes.ContainsAny(scanner.Bytes()[len(bare):], "\r\n")}
		if l.text == "" {
			continue
		}
		if err := take(l); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return pastLimit(number, "its length in bytes", maxLineBytes)
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// binaryByte matches the control characters that neither a terminal nor a crash leaves in a log.
var binaryByte = regexp.MustCompile(`[\x01-\x06\x0e-\x1a\x1c-\x1f]`)

// refuseOtherFiles names what a file is, where its start shows that it is no table and no log.
func refuseOtherFiles(text *bufio.Reader) error {
	head, err := text.Peek(512)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(head) == 0:
		return errors.New("the input is empty")
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("this is a zip archive or a workbook: unpack it, or save the sheet as CSV")
	case len(binaryByte.FindAll(head, -1)) > len(head)/20:
		return errors.New("this is not text, so it is no nvidia-smi table or CSV log")
	}
	return nil
}

const maxLineEndBytes = len("\r\r\n")

// cutLine returns a line with its end: LF, CRLF, the CRCRLF of text mode, or a lone CR, as progress bars write.
func cutLine(data []byte, atEOF bool) (advance int, token []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end < 0 && atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	if end < 0 || data[end] == '\r' && end+maxLineEndBytes > len(data) && !atEOF {
		return 0, nil, nil
	}
	ahead := data[end:min(end+maxLineEndBytes, len(data))]
	if rest := bytes.TrimLeft(ahead, "\r\x00"); bytes.HasPrefix(rest, []byte("\n")) {
		end += len(ahead) - len(rest)
	}
	return end + 1, data[:end+1], nil
}

// plain undoes what terminals, web pages and mail do to a line.
func plain(text string) string {
	text = strings.ReplaceAll(text, "&nbsp;", " ")
	if strings.Contains(text, "\x1b") {
		text = ansi.Strip(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), " "))
	}
	return strings.TrimRight(strings.TrimLeft(strings.Map(plainRune, text), "> "), " ")
}

func plainRune(r rune) rune {
	switch {
	case r >= ' ' && r <= '~' || r == '\t':
		return r
	case unicode.IsSpace(r) || r == unicode.ReplacementChar:
		return ' '
	case unicode.IsControl(r) || r == '\ufeff' || r == '\u200b': // a crash leaves NULs, and cat leaves BOMs
		return -1
	case r >= '！' && r <= '～': // full-width forms
		return r - '！' + '!'
	}
	return r
}
