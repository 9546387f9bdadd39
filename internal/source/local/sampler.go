package local

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/site"
)

const (
	meanStackPeriod  = 500 * time.Millisecond
	oftenStackPeriod = 200 * time.Millisecond
	// stackTimeout is how long one process may hold up the others. Its read goes on, and counts when it comes.
	stackTimeout = 50 * time.Millisecond

	burstRounds  = 3
	burstPeriod  = 60 * time.Millisecond
	burstTimeout = 800 * time.Millisecond

	// maxPendingReads bounds what piles up while no look comes, as when the driver hangs.
	maxPendingReads = 1 << 14
	maxSharedFrames = 1 << 15
)

// rankSubjects is a process that is read in every round, and those that are read while it waits for them.
type rankSubjects struct {
	rank    *subject
	workers []*subject
}

// sampler reads stacks in rounds of its own, which no look waits for.
type sampler struct {
	often atomic.Bool
	// resting is true while no rank can be read for longer than a round, as on an idle host.
	resting     atomic.Bool
	paceChanged chan struct{}

	lock    sync.Mutex
	ranks   []rankSubjects
	pending []sample.StackRead
	shared  stackTable
}

func newSampler() *sampler {
	return &sampler{paceChanged: make(chan struct{}, 1), shared: stackTable{seed: maphash.MakeSeed()}}
}

// setOften switches to five evenly spaced rounds a second, or back.
func (s *sampler) setOften(often bool) {
	if s.often.Swap(often) != often {
		s.wake()
	}
}

func (s *sampler) wake() {
	select {
	case s.paceChanged <- struct{}{}:
	default:
	}
}

func (s *sampler) setRanks(ranks []rankSubjects) {
	s.lock.Lock()
	s.ranks = ranks
	s.lock.Unlock()
	if s.resting.Load() && s.untilDue() <= 0 {
		s.wake()
	}
}

// untilDue is the time until some rank is worth a read.
func (s *sampler) untilDue() time.Duration {
	now := time.Now()
	soonest := maxAttachDelay
	for _, r := range s.chosen() {
		wait := time.Duration(0) // if a read is under way
		if r.rank.busy.TryLock() {
			wait = r.rank.untilDue(now)
			r.rank.busy.Unlock()
		}
		soonest = min(soonest, wait)
	}
	return soonest
}

func (s *sampler) chosen() []rankSubjects {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.ranks
}

func (s *sampler) take() []sample.StackRead {
	s.lock.Lock()
	defer s.lock.Unlock()
	reads := s.pending
	s.pending = nil
	return reads
}

func (s *sampler) run(ctx context.Context) {
	timer := time.NewTimer(s.nextPeriod())
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.paceChanged:
		case <-timer.C:
		}
		s.resting.Store(false)
		period := s.nextPeriod()
		timer.Reset(period)
		s.round(ctx, false)
		if rest := s.untilDue(); rest > period {
			s.resting.Store(true)
			timer.Reset(rest)
		}
	}
}

// nextPeriod has jitter, or a job whose steps keep time with the rounds would always be seen on the same line.
func (s *sampler) nextPeriod() time.Duration {
	if s.often.Load() {
		return oftenStackPeriod
	}
	return meanStackPeriod/2 + rand.N(meanStackPeriod)
}

// burst makes a few rounds with all workers, and more for as long as a read is outstanding.
func (s *sampler) burst() {
	ctx, cancel := context.WithTimeout(context.Background(), burstTimeout)
	defer cancel()
	for rounds := 1; len(s.chosen()) > 0; rounds++ {
		complete := s.round(ctx, true)
		if complete && rounds >= burstRounds {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(burstPeriod):
		}
	}
}

// round reads the ranks first, so that they are seen at nearly one moment. It reports whether all answered in time.
func (s *sampler) round(ctx context.Context, allWorkers bool) (complete bool) {
	complete = true
	var workers []*subject
	for _, r := range s.chosen() {
		stack, answered := s.read(ctx, r.rank)
		complete = complete && answered
		if stack != nil && (allWorkers || site.InLoader(stack.Frames)) {
			workers = append(workers, r.workers...)
		}
	}
	for _, worker := range workers {
		_, answered := s.read(ctx, worker)
		complete = complete && answered
	}
	return complete
}

// read passes over a process whose last read is still under way. The stack is nil if there is none to be had.
func (s *sampler) read(ctx context.Context, process *subject) (stack *sample.Stack, answered bool) {
	if ctx.Err() != nil || !process.busy.TryLock() {
		return nil, false
	}
	if process.untilDue(time.Now()) > 0 {
		process.busy.Unlock()
		return nil, true
	}
	done := make(chan *sample.Stack, 1)
	crash.Go(func() {
		kept := s.keep(process.pid, process.read(time.Now()))
		process.busy.Unlock()
		done <- kept
	})
	select {
	case stack = <-done:
		return stack, true
	case <-time.After(stackTimeout):
		return nil, false
	}
}

func (s *sampler) keep(pid int, frames []sample.Frame) *sample.Stack {
	if len(frames) == 0 {
		return nil
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	if len(s.pending) == maxPendingReads {
		s.pending = slices.Delete(s.pending, 0, maxPendingReads/2)
	}
	stack := s.shared.intern(frames)
	s.pending = append(s.pending, sample.StackRead{PID: pid, At: time.Now(), Stack: stack})
	return stack
}

// stackTable gives equal stacks one pointer. It starts afresh when it is full.
type stackTable struct {
	seed   maphash.Seed
	stacks map[uint64]*sample.Stack // by the hash of their frames
	frames int
}

func (t *stackTable) intern(frames []sample.Frame) *sample.Stack {
	var hash maphash.Hash
	hash.SetSeed(t.seed)
	for _, frame := range frames {
		maphash.WriteComparable(&hash, frame)
	}
	key := hash.Sum64()
	if known := t.stacks[key]; known != nil && slices.Equal(known.Frames, frames) {
		return known
	}
	if t.stacks == nil || t.frames+len(frames) > maxSharedFrames {
		t.stacks = map[uint64]*sample.Stack{}
		t.frames = 0
	}
	t.stacks[key] = &sample.Stack{Frames: slices.Clone(frames)}
	t.frames += len(frames)
	return t.stacks[key]
}
