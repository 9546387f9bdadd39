package screen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// fitTitle is fitCommand for a job, beside the other runs of its script.
func (sc *Scene) fitTitle(style draw.Style, j *state.Job, fallback string, room int) *draw.Line {
	if j.Title == "" || humanize.Width(j.Title) <= room {
		return sc.fitCommand(style, cmp.Or(j.Title, fallback), nil, room)
	}
	var otherRuns []string
	for i := range sc.Jobs {
		title := sc.Jobs[i].Title
		if title != j.Title && humanize.First(title) == humanize.First(j.Title) {
			otherRuns = append(otherRuns, title)
		}
	}
	return sc.fitCommand(style, j.Title, otherRuns, room)
}

// fitCommand keeps what tells runs apart. It gives up the folders of paths, then the arguments that all the other
// runs have too, and only then the end.
func (sc *Scene) fitCommand(style draw.Style, command string, otherRuns []string, room int) *draw.Line {
	words := strings.Fields(command)
	if humanize.Width(command) <= room || len(words) == 0 {
		return draw.Text(style, command).Cut(max(room, 0), "")
	}
	isCommon := make([]bool, len(words))
	for i, word := range words {
		lacksIt := func(other string) bool { return !strings.Contains(other+" ", " "+word+" ") }
		isCommon[i] = i > 0 && len(otherRuns) > 0 && !slices.ContainsFunc(otherRuns, lacksIt)
		words[i] = sc.withoutFolders(word)
	}
	// The flag of a value that differs goes last.
	for _, keepFlags := range []bool{true, false} {
		for i := range words {
			namesValue := i+1 < len(words) && !isCommon[i+1] && !strings.HasPrefix(words[i+1], "-")
			if isCommon[i] && (!keepFlags || !namesValue) && humanize.Width(sc.joinWords(words)) > room {
				words[i] = sc.Ellipsis
			}
		}
	}
	return sc.cutAtWord(style, sc.joinWords(words), max(room, 0))
}

// joinWords gives one ellipsis for several in a row.
func (sc *Scene) joinWords(words []string) string {
	areGaps := func(a, b string) bool { return a == sc.Ellipsis && b == sc.Ellipsis }
	return strings.Join(slices.CompactFunc(slices.Clone(words), areGaps), " ")
}

func (sc *Scene) withoutFolders(word string) string {
	start := strings.Index(word, "=") + 1
	path := word[start:]
	slash := strings.LastIndex(strings.TrimRight(path, "/"), "/")
	if slash <= 1 {
		return word
	}
	return word[:start] + sc.Ellipsis + path[slash:]
}

// cutAtWord cuts inside a word only where that shows much more.
func (sc *Scene) cutAtWord(style draw.Style, text string, room int) *draw.Line {
	const maxWastedWidth = 10
	whole := draw.Text(style, text)
	if whole.Width() <= room {
		return whole
	}
	kept := ""
	for word := range strings.FieldsSeq(text) {
		if humanize.Width(kept+word+" "+sc.Ellipsis) > room {
			break
		}
		kept += word + " "
	}
	if kept == "" || room-humanize.Width(kept) > maxWastedWidth {
		return whole.Cut(room, sc.Ellipsis)
	}
	return draw.Text(style, strings.TrimSuffix(kept, sc.Ellipsis+" ")+sc.Ellipsis)
}
