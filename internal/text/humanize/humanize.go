// Package humanize spells numbers the same way on screen, in findings and in reports.
package humanize

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// Unknown stands for a figure that could not be read.
const Unknown = "-"

// Size gives MiB under a GiB, and GiB to one decimal above.
func Size(bytes int64) string {
	if bytes < sample.GiB {
		return MiB(bytes) + " MiB"
	}
	return GiB(bytes) + " GiB"
}

// MiB gives a bare number, rounded up as nvidia-smi rounds it.
func MiB(bytes int64) string { return strconv.FormatInt((bytes+sample.MiB-1)/sample.MiB, 10) }

// GiB gives a bare number to one decimal.
func GiB(bytes int64) string {
	return strconv.FormatFloat(float64(bytes)/float64(sample.GiB), 'f', 1, 64)
}

// Percent gives "97%".
func Percent(percent int) string { return strconv.Itoa(percent) + "%" }

// Watts gives a bare number of whole watts.
func Watts(milliW int) string { return strconv.Itoa((milliW + 500) / 1000) }

// Maybe spells a value that may be unknown.
func Maybe[T any](value opt.Value[T], spell func(T) string) string {
	if known, ok := value.Get(); ok {
		return spell(known)
	}
	return Unknown
}

// Span gives a duration in one unit: "45 s", "18 min", "3.5 h", "12 days".
func Span(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", max(d, 0).Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Hours()), ".0") + " h"
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

// Clock gives the time of day, with the date if that is not within 20 hours of now.
func Clock(t, now time.Time) string {
	if t.Sub(now).Abs() > 20*time.Hour {
		return t.Format("Jan 2 15:04")
	}
	return t.Format("15:04")
}

// Count gives "1 rank" or "3 ranks".
func Count(n int, noun string) string { return strconv.Itoa(n) + " " + Plural(n, noun) }

// Plural gives the noun as it stands after the number n.
func Plural(n int, noun string) string {
	switch {
	case n == 1:
		return noun
	case strings.HasSuffix(noun, "s"):
		return noun + "es"
	}
	return noun + "s"
}

// Verb gives a regular verb as it stands after n subjects.
func Verb(n int, verb string) string {
	if n == 1 {
		return verb + "s"
	}
	return verb
}

// Numbered gives "rank 3" or "ranks 1-5, 7".
func Numbered(noun string, numbers []int) string {
	numbers = list.Distinct(numbers)
	return Plural(len(numbers), noun) + " " + Ranges(numbers)
}

// Ranges gives "1-5, 7" for numbers in order. A long list is cut short.
func Ranges(numbers []int) string {
	const maxParts = 6
	var parts []string
	for len(numbers) > 0 {
		if len(parts) == maxParts {
			return strings.Join(parts, ", ") + " and " + strconv.Itoa(len(numbers)) + " more"
		}
		run := 1
		for run < len(numbers) && numbers[run] == numbers[0]+run {
			run++
		}
		part := strconv.Itoa(numbers[0])
		if run > 1 {
			part += "-" + strconv.Itoa(numbers[run-1])
		}
		parts = append(parts, part)
		numbers = numbers[run:]
	}
	return strings.Join(parts, ", ")
}

// List gives "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Capital raises the first letter of a sentence that begins with one of our own words.
func Capital(sentence string) string {
	if sentence == "" || sentence[0] < 'a' || sentence[0] > 'z' {
		return sentence
	}
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}

// First returns the first word of a text, such as a command's script.
func First(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}
