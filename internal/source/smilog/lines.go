package smilog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// line is one line that is not blank, without its quoting and colours.
type line struct {
	text   string
	number int
	// open is set where the file ends with no line end, so that the line may be cut short.
	open bool
}

func eachLine(r io.Reader, take func(line) error) error {
	text, err := decoded(bufio.NewReader(r))
	if err != nil {
		return err
	}
	var l line
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), mostLineBytes+len("\r\r\n"))
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, token := cutLine(data, atEOF)
		l.open = advance == len(token)
		return advance, token, nil
	})
	for scanner.Scan() {
		l.number++
		if l.text = plain(scanner.Text()); l.text == "" {
			continue
		}
		if err := take(l); err != nil {
			return err
		}
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		return pastLimit(l.number+1, "its length in bytes", mostLineBytes)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", l.number+1, err)
	}
	return nil
}

// cutLine ends a line at LF, CRLF or a lone CR, which is also how progress bars redraw.
func cutLine(data []byte, atEOF bool) (advance int, token []byte) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data
	case end < 0 || data[end] == '\r' && len(data)-end < len("\r\r\n") && !atEOF:
		return 0, nil
	case bytes.HasPrefix(data[end:], []byte("\r\r\n")): // CRLF written in text mode
		return end + 3, data[:end]
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end]
	}
	return end + 1, data[:end]
}

func plain(text string) string {
	text = strings.ReplaceAll(text, "&nbsp;", " ")
	for i := range len(text) {
		if c := text[i]; c >= utf8.RuneSelf || c < ' ' && c != '\t' {
			text = strings.Map(plainRune, ansi.Strip(strings.Map(latin1Space, text)))
			break
		}
	}
	return strings.TrimRight(strings.TrimLeft(text, "> "), " ")
}

// latin1Space takes a byte that is no UTF-8 for what it most often is in such a file: a no-break space.
func latin1Space(r rune) rune {
	if r == utf8.RuneError {
		return ' '
	}
	return r
}

func plainRune(r rune) rune {
	switch {
	case r == 0 || r == '\ufeff' || r == '\u200b': // a crash leaves NULs, and cat leaves BOMs
		return -1
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	case r != '\t' && unicode.IsSpace(r):
		return ' '
	}
	return r
}

// decoded returns the input as UTF-8. PowerShell's > and Excel's "Unicode text" write UTF-16.
func decoded(r *bufio.Reader) (io.Reader, error) {
	const headBytes = 512
	head, err := r.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var zeros [2]int
	controls := 0
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		} else if c < ' ' && !strings.ContainsRune("\t\n\r\f\b\a\x1b", rune(c)) {
			controls++
		}
	}
	switch {
	case len(head) == 0:
		return nil, errors.New("the input is empty")
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return nil, errors.New("this is a zip archive or a workbook: unpack it, or save the sheet as CSV")
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || zeros[1] > len(head)/3 && zeros[0] == 0:
		return &utf16Reader{from: r, order: binary.LittleEndian}, nil
	case bytes.HasPrefix(head, []byte("\xfe\xff")) || zeros[0] > len(head)/3 && zeros[1] == 0:
		return &utf16Reader{from: r, order: binary.BigEndian}, nil
	case controls > len(head)/20:
		return nil, errors.New("this is not text, so it is no nvidia-smi table or CSV log")
	}
	return r, nil
}

type utf16Reader struct {
	from  *bufio.Reader
	order binary.ByteOrder
	ready bytes.Buffer
}

func (u *utf16Reader) Read(into []byte) (int, error) {
	if u.ready.Len() == 0 {
		data, err := u.from.Peek(u.from.Size())
		if len(data) < 2 {
			return 0, err
		}
		at := 0
		for ; at+2 <= len(data); at += 2 {
			r := rune(u.order.Uint16(data[at:]))
			if utf16.IsSurrogate(r) && at+4 > len(data) && err == nil {
				break // its other half comes with the next read
			}
			if utf16.IsSurrogate(r) && at+4 <= len(data) {
				if r = utf16.DecodeRune(r, rune(u.order.Uint16(data[at+2:]))); r != utf8.RuneError {
					at += 2
				}
			}
			u.ready.WriteRune(r)
		}
		if _, err := u.from.Discard(at); err != nil {
			return 0, err
		}
	}
	return u.ready.Read(into)
}
