package humanize

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// StackLineKind says how a line of a job's stacks is set.
type StackLineKind int

// The kinds of line.
const (
	StackNote    StackLineKind = iota // a sentence about them all
	StackHeading                      // names a group of ranks
	StackAside                        // within a group: its workers, or what is folded
	StackCaller                       // a frame
	StackSite                         // the innermost frame
)

// StackLine is one line of a job's stacks, for the screen and for text alike.
type StackLine struct {
	Kind StackLineKind
	Text string
	// Source is the frame's line of code, if that is known.
	Source string
}

// StackLines lays out a job's stacks, each with its most recent call last.
func StackLines(s *state.State, j *state.Job, stacks state.Stacks, source state.SourceLines) []StackLine {
	if len(stacks.Groups) == 0 {
		return []StackLine{{Text: "No stack could be read. " + whyUnread(s, j, stacks.Unread)}}
	}
	var lines []StackLine
	switch {
	case stacks.Past:
		lines = append(lines, StackLine{Text: "These are the last stacks that were read."})
	case stacks.Moving && j.Lone:
		lines = append(lines, StackLine{Text: "It is moving, so this is only one moment."})
	case stacks.Moving:
		lines = append(lines, StackLine{Text: "The ranks are moving, so they differ from moment to moment."})
	}
	for _, group := range stacks.Groups {
		lines = append(lines, StackLine{Kind: StackHeading, Text: groupHeading(s, j, group)})
		lines = append(lines, outlineLines(group.Outline, source)...)
		for _, workers := range group.Workers {
			switch {
			case !workers.Idle:
				lines = append(lines, StackLine{Kind: StackAside, Text: workerNames(group, workers) + ":"})
				lines = append(lines, outlineLines(workers.Outline, source)...)
			case group.InLoader:
				lines = append(lines, StackLine{Kind: StackAside, Text: workerNames(group, workers) + " " + Verb(len(workers.PIDs), "wait") + " for work"})
			}
		}
	}
	if len(stacks.Unread) > 0 && !stacks.Past {
		lines = append(lines, StackLine{Text: "No stack of " + rankNames(stacks.Unread) + " could be read. " + whyUnread(s, j, stacks.Unread)})
	}
	return lines
}

func rankNames(ranks []*state.Rank) string {
	guessed := slices.ContainsFunc(ranks, func(r *state.Rank) bool { return r.Inferred })
	return marked(Numbered("rank", list.Map(ranks, func(r *state.Rank) int { return r.Number })), guessed)
}

func groupHeading(s *state.State, j *state.Job, group state.StackGroup) string {
	first := group.Ranks[0]
	heading := rankNames(group.Ranks)
	if j.Lone {
		heading = "pid " + RankPID(first)
	}
	if len(s.Hosts) > 1 && !slices.ContainsFunc(group.Ranks, func(r *state.Rank) bool { return r.Host != first.Host }) {
		heading += " on " + first.Host
	}
	if stood, known := group.StoodFor.Get(); known {
		heading += ", for " + Span(stood)
		if group.InLoader {
			heading += ","
		}
	}
	switch {
	case !group.InLoader:
		return heading
	case len(group.Ranks) == 1:
		return heading + " waits for its loader"
	}
	return heading + " wait for their loaders"
}

func workerNames(group state.StackGroup, workers state.WorkerGroup) string {
	const maxPIDs = 4
	count := len(workers.PIDs)
	switch {
	case len(group.Ranks) > 1:
		return Count(count, "worker") + " of " + Numbered("rank", workers.Ranks)
	case count > maxPIDs:
		return strconv.Itoa(count) + " of its workers"
	}
	return "its " + Plural(count, "worker") + " " + strings.Join(list.Map(workers.PIDs, strconv.Itoa), ", ")
}

func outlineLines(outline *state.Outline, source state.SourceLines) []StackLine {
	var lines []StackLine
	frames := slices.Compact(slices.Clone(outline.Frames)) // a recursion is one line
	for depth, frame := range slices.Backward(frames) {
		line := StackLine{Kind: StackCaller, Text: sanitize.Clean(Line(frame) + " in " + frame.Function), Source: source[frame]}
		if depth == 0 {
			line.Kind = StackSite
		}
		lines = append(lines, line)
	}
	if callee, known := outline.Callee.Get(); known {
		text := "in torch's " + callee.Function + " (" + path.Base(callee.File) + ")"
		lines = append(lines, StackLine{Kind: StackAside, Text: sanitize.Clean(text)})
	}
	if len(lines) == 0 {
		return []StackLine{{Kind: StackAside, Text: "in Python itself, with no frame of the job's own"}}
	}
	return lines
}

// SourceColumn is the width that frames are padded to, so that their source lines stand in a column.
func SourceColumn(lines []StackLine) int {
	const maxWidth = 44
	width := 0
	for _, line := range lines {
		if line.Source != "" {
			width = max(width, Width(line.Text))
		}
	}
	return min(width, maxWidth)
}

// whyUnread ends with the cure, where there is one.
func whyUnread(s *state.State, j *state.Job, unread []*state.Rank) string {
	if len(unread) == 0 {
		return "The job has no living rank."
	}
	r := unread[0]
	host := s.Host(r.Host)
	switch {
	case host == nil || r.Unreachable:
		return r.Host + " does not answer."
	case j.Origin != sample.FromDriver && j.Origin != sample.FromSimulation:
		return "A log or a table holds none."
	case r.Program == nil:
		return "The process cannot be seen from here. Run ddptop where the job runs, as its owner."
	case host.ViewerUID != 0 && host.ViewerUID != r.Program.UID:
		return "The job is another user's. Run ddptop as that user, or with sudo."
	}
	if limits := list.Filter(host.Limits, func(limit string) bool { return strings.Contains(strings.ToLower(limit), "stack") }); len(limits) > 0 {
		return strings.Join(limits, " ")
	}
	return "That takes CPython 3.8 to 3.14, and a ddptop on its host that reads stacks: not an older one, nor one with --no-stacks."
}
