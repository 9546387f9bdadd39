package recording

import (
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// Stacks are written as a tree of calls, so that a new one costs only the frames in which it is new, and a read
// names its innermost call. No number is used twice, so a damaged line loses reads but never gives a wrong one.

// Limits on the stacks of one host. A writer starts afresh at half of the first two.
const (
	maxFunctions   = 1 << 13
	maxCalls       = 1 << 16
	maxReads       = 1 << 16 // in one line
	maxStackFrames = 512
	maxNameBytes   = 1024
	// maxSharedFrames bounds the stacks that a reader keeps, to hand them out again.
	maxSharedFrames = 1 << 17
)

type function struct {
	ID   int    `json:"id"`
	File string `json:"file"`
	Name string `json:"name"`
}

type unreadStack struct {
	PID     int    `json:"pid"`
	Refused bool   `json:"refused,omitzero"`
	Reason  string `json:"reason,omitzero"`
}

const (
	callID     = iota
	callCaller // 0 for the outermost
	callFunction
	callLine
)

const (
	readPID  = iota
	readCall // 0 for a stack with no frames
	readMillisBefore
	readMillisAfter
)

type functionKey struct{ file, name string }

type callKey struct{ caller, function, line int }

// stackWriter numbers the functions and calls of one host.
type stackWriter struct {
	functions map[functionKey]int
	calls     map[callKey]int
	lastID    int
	unread    []sample.UnreadStack
}

func (w *stackWriter) add(l *line, s sample.Sample) {
	if !slices.Equal(s.UnreadStacks, w.unread) {
		w.unread = s.UnreadStacks
		l.UnreadStacks = make([]unreadStack, len(w.unread))
		for i, one := range w.unread {
			l.UnreadStacks[i] = unreadStack{one.PID, one.Refused, one.Reason}
		}
	}
	l.ForgetCalls = len(w.functions) > maxFunctions/2 || len(w.calls) > maxCalls/2
	if l.ForgetCalls || w.calls == nil {
		w.functions = map[functionKey]int{}
		w.calls = map[callKey]int{}
	}
	for _, read := range s.Stacks {
		if len(w.functions)+maxStackFrames > maxFunctions || len(w.calls)+maxStackFrames > maxCalls || len(l.Reads) == maxReads {
			return
		}
		before := s.Time.UnixMilli() - read.At.UnixMilli()
		l.Reads = append(l.Reads, numbers{
			known(read.PID), known(w.define(l, read.Stack.Frames)), opt.If(before, before > 0), opt.If(-before, before < 0),
		})
	}
}

// define returns the number of the innermost call, and adds to the line what a reader does not know yet.
func (w *stackWriter) define(l *line, frames []sample.Frame) int {
	caller := 0
	for _, frame := range slices.Backward(frames[:min(len(frames), maxStackFrames)]) {
		name := functionKey{frame.File, frame.Function}
		if w.functions[name] == 0 {
			w.lastID++
			w.functions[name] = w.lastID
			l.Functions = append(l.Functions, function{w.lastID, frame.File, frame.Function})
		}
		key := callKey{caller, w.functions[name], max(frame.Line, 0)}
		if w.calls[key] == 0 {
			w.lastID++
			w.calls[key] = w.lastID
			l.Calls = append(l.Calls, numbers{known(w.lastID), known(caller), known(key.function), known(key.line)})
		}
		caller = w.calls[key]
	}
	return caller
}

type call struct {
	frame  sample.Frame
	caller *call
	depth  int
}

// stackReader holds the functions and calls of one host.
type stackReader struct {
	functions    map[int]functionKey
	calls        map[int]*call
	shared       map[*call]*sample.Stack
	sharedFrames int
}

func (r *stackReader) takeCalls(l *line) {
	isFull := len(r.functions)+len(l.Functions) > maxFunctions || len(r.calls)+len(l.Calls) > maxCalls
	if l.ForgetCalls || isFull || r.calls == nil {
		*r = stackReader{functions: map[int]functionKey{}, calls: map[int]*call{0: {}}, shared: map[*call]*sample.Stack{}}
	}
	name := func(text string) string { return sanitize.Clip(maskAndClean(text), maxNameBytes) }
	for _, f := range l.Functions {
		r.functions[f.ID] = functionKey{name(f.File), name(f.Name)}
	}
	for _, row := range l.Calls {
		id := row.intAt(callID).Or(0)
		caller := r.calls[row.intAt(callCaller).Or(-1)]
		in, isDefined := r.functions[row.intAt(callFunction).Or(-1)]
		if id > 0 && isDefined && caller != nil && caller.depth < maxStackFrames {
			r.calls[id] = &call{sample.Frame{File: in.file, Line: row.intAt(callLine).Or(0), Function: in.name}, caller, caller.depth + 1}
		}
	}
}

// reads leaves out those whose calls were in a damaged line.
func (r *stackReader) reads(l *line) []sample.StackRead {
	r.takeCalls(l)
	if r.sharedFrames > maxSharedFrames {
		clear(r.shared)
		r.sharedFrames = 0
	}
	var reads []sample.StackRead
	for _, row := range l.Reads {
		pid := row.intAt(readPID).Or(0)
		innermost := r.calls[row.intAt(readCall).Or(-1)]
		millis := *l.UnixMillis - row.at(readMillisBefore).Or(0) + row.at(readMillisAfter).Or(0)
		if pid > 0 && innermost != nil && millis >= 0 && millis <= latestMillis && r.sharedFrames <= 2*maxSharedFrames {
			reads = append(reads, sample.StackRead{PID: pid, At: time.UnixMilli(millis), Stack: r.stackOf(innermost)})
		}
	}
	slices.SortStableFunc(reads, sample.OldestReadFirst)
	return reads
}

func (r *stackReader) stackOf(innermost *call) *sample.Stack {
	if stack := r.shared[innermost]; stack != nil {
		return stack
	}
	stack := &sample.Stack{Frames: slices.Grow([]sample.Frame(nil), innermost.depth)}
	for c := innermost; c.caller != nil; c = c.caller {
		stack.Frames = append(stack.Frames, c.frame)
	}
	r.shared[innermost] = stack
	r.sharedFrames += innermost.depth
	return stack
}

func (l *line) nextUnreadStacks(before []sample.UnreadStack) []sample.UnreadStack {
	if l.UnreadStacks == nil {
		return before
	}
	var unread []sample.UnreadStack
	for _, one := range l.UnreadStacks {
		unread = append(unread, sample.UnreadStack{PID: one.PID, Refused: one.Refused, Reason: maskAndClean(one.Reason)})
	}
	return unread
}

// withStacksOf returns s with the stacks of some processes only.
func withStacksOf(s sample.Sample, keeps func(pid int) bool) sample.Sample {
	s.Stacks = list.Filter(s.Stacks, func(read sample.StackRead) bool { return keeps(read.PID) })
	s.UnreadStacks = list.Filter(s.UnreadStacks, func(one sample.UnreadStack) bool { return keeps(one.PID) })
	return s
}
