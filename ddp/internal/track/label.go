package track

import (
	"slices"

	"github.com/ddptop/ddptop/internal/model/prior"
)

// label gives A to Z, then AA and so on.
func label(serial int) string {
	letter := string(rune('A' + serial%26))
	if serial < 26 {
		return letter
	}
	return label(serial/26-1) + letter
}

// labelsUpTo counts the labels from A to this one.
func labelsUpTo(label string) int {
	count := 0
	for _, letter := range label {
		count = count*26 + int(letter-'A') + 1
	}
	return count
}

// labelFor returns the letter that others have for a new job, or else the next that nobody has given.
func (t *Tracker) labelFor(j *job) string {
	for _, known := range t.known {
		if t.lettersHold(known.Watch) {
			t.labels = max(t.labels, labelsUpTo(known.Label))
		}
	}
	hasItsLetter := func(other *job) bool { return other.Label == j.known.Label }
	if j.known != nil && !slices.ContainsFunc(slices.Concat(t.live, t.ended), hasItsLetter) {
		return j.known.Label
	}
	t.labels++
	return label(t.labels - 1)
}

// lettersHold is true of a recorder that still watches, or of whose jobs one still runs. Otherwise letters start at A.
func (t *Tracker) lettersHold(w prior.Watch) bool {
	wasWatched := func(j *job) bool { return j.known != nil && !j.Lone && j.known.Since.Equal(w.Since) }
	return t.now.Before(w.FreshUntil) || slices.ContainsFunc(t.live, wasWatched)
}
