package progress

import (
	"math"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
)

// maxCountDigits keeps sums and products of counters far from overflow.
const maxCountDigits = 12

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' }

func countDigits(text string) int {
	length := 0
	for length < len(text) && isDigit(text[length]) {
		length++
	}
	return length
}

// cutCount reads the whole number that text starts with, such as 120 or 1,200.
func cutCount(text string) (count opt.Value[int], rest string) {
	end := countDigits(text)
	isGrouped := 0 < end && end <= 3
	for isGrouped && strings.HasPrefix(text[end:], ",") && countDigits(text[end+1:]) == 3 {
		end += len(",000")
	}
	digits := strings.ReplaceAll(text[:end], ",", "")
	if digits == "" || len(digits) > maxCountDigits {
		return opt.Value[int]{}, text
	}
	value, err := strconv.Atoi(digits)
	return opt.If(value, err == nil), text[end:]
}

// cutNumber reads the finite number that text starts with, such as -2.5 or 8.1e+00.
func cutNumber(text string) (number opt.Value[float64], rest string) {
	rest = strings.TrimLeft(strings.TrimPrefix(text, "-"), "0123456789.")
	if exponent, ok := strings.CutPrefix(rest, "e"); ok {
		exponent = strings.TrimLeft(exponent, "+-")
		if digits := countDigits(exponent); digits > 0 {
			rest = exponent[digits:]
		}
	}
	spelt := strings.TrimRight(text[:len(text)-len(rest)], ".")
	if spelt == "" {
		return opt.Value[float64]{}, text
	}
	value, err := strconv.ParseFloat(spelt, 64)
	return opt.If(value, err == nil), rest
}

func positive(value float64) opt.Value[float64] {
	return opt.If(value, value > 0 && !math.IsInf(value, 0))
}
