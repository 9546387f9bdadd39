package local

import (
	"cmp"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ddptop/ddptop/internal/crash"
)

// stuckAfter is how long one slow read may hold up the others.
const stuckAfter = 10 * time.Second

// cpuBudget limits a slowReader, whatever its reads turn out to cost.
type cpuBudget struct {
	perSecond time.Duration
	// allowance is what it may spend ahead, on reads that are urgent or long overdue.
	allowance time.Duration
}

// slowTask is one thing to read again and again.
type slowTask[T any] struct {
	period time.Duration
	urgent bool
	// cost is the CPU that a read is expected to take, if that may be much. It is saved up beforehand.
	cost time.Duration
	// read may block for good, so it must share nothing with its caller.
	read func() T
}

// soleTask is the key of a slowReader that has one task.
type soleTask struct{}

// slowResult is what a task last gave.
type slowResult[T any] struct {
	value T
	// at is the time of the last look before the read began. It is zero while there is no value.
	at time.Time
}

// slowReader does what is too dear for a look, or may block, in a goroutine that only the first look waits for.
// It reads one thing at a time, the stalest first. The goroutine ends when nothing is due or the budget is spent.
type slowReader[K comparable, T any] struct {
	name   string
	budget cpuBudget
	// cpuClock gives the CPU time of the calling thread.
	cpuClock func() time.Duration

	lock sync.Mutex
	now  time.Time // of the latest look
	// step is the time between the last two looks, and stepBefore is the one before that.
	step, stepBefore time.Duration
	// credit is saved up to maxCredit: the allowance, or the cost of a task that is dearer.
	credit, maxCredit time.Duration
	// firstScheduled is by the real clock. awaited is true once the first look has waited.
	firstScheduled time.Time
	awaited        bool
	entries        map[K]*slowEntry[T]
	current        *slowEntry[T] // nil while no goroutine is at work, but for stuck ones
	// idle is closed when current next becomes nil. It is nil while nobody waits for that.
	idle chan struct{}
}

type slowEntry[T any] struct {
	slowTask[T]
	result slowResult[T]
	// began is zero unless a read is under way.
	began time.Time
}

func newSlowReader[K comparable, T any](name string, budget cpuBudget) *slowReader[K, T] {
	return &slowReader[K, T]{name: name, budget: budget, cpuClock: threadCPUTime, credit: budget.allowance, entries: map[K]*slowEntry[T]{}}
}

// latest returns a task's last result.
func (r *slowReader[K, T]) latest(key K) slowResult[T] {
	r.lock.Lock()
	defer r.lock.Unlock()
	if entry := r.entries[key]; entry != nil {
		return entry.result
	}
	return slowResult[T]{}
}

// recent returns a task's last value, or the zero value once that is older than both maxAge and two looks.
func (r *slowReader[K, T]) recent(key K, maxAge time.Duration) (value T) {
	r.lock.Lock()
	defer r.lock.Unlock()
	interval := min(r.step, cmp.Or(r.stepBefore, r.step)) // one long step is a pause, and no interval
	if entry := r.entries[key]; entry != nil && r.now.Sub(entry.result.at) <= max(maxAge, 2*interval) {
		return entry.result.value
	}
	return value
}

// awaitFirst lets the first look, which may be the only one, have its results. Later calls do nothing. The timeout
// counts from when the reads began, so the waits for several readers overlap.
func (r *slowReader[K, T]) awaitFirst(timeout time.Duration) {
	r.lock.Lock()
	isFirst := !r.awaited
	r.awaited = true
	left := timeout - time.Since(r.firstScheduled)
	r.lock.Unlock()
	if isFirst {
		r.awaitIdle(left)
	}
}

// awaitIdle waits until nothing is being read or due, or the timeout has passed.
func (r *slowReader[K, T]) awaitIdle(timeout time.Duration) {
	idle := make(chan struct{})
	r.lock.Lock()
	if r.current == nil {
		close(idle)
	} else {
		r.idle = idle
	}
	r.lock.Unlock()
	select {
	case <-idle:
	case <-time.After(timeout):
	}
}

// schedule replaces the tasks, and starts on those that are due. Call it once a look.
func (r *slowReader[K, T]) schedule(now time.Time, tasks map[K]slowTask[T]) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.maxCredit = r.budget.allowance
	for _, task := range tasks {
		r.maxCredit = max(r.maxCredit, task.cost)
	}
	if r.now.IsZero() {
		r.firstScheduled = time.Now()
	} else {
		r.stepBefore = r.step
		r.step = max(now.Sub(r.now), 0)
		earned := time.Duration(r.step.Seconds() * float64(r.budget.perSecond))
		r.credit = min(r.credit+earned, r.maxCredit)
	}
	r.now = now
	for key := range r.entries {
		if _, wanted := tasks[key]; !wanted {
			delete(r.entries, key)
		}
	}
	for key, task := range tasks {
		if r.entries[key] == nil {
			r.entries[key] = &slowEntry[T]{}
		}
		r.entries[key].slowTask = task
	}
	if r.current != nil && now.Sub(r.current.began) < stuckAfter {
		return
	}
	if first := r.takeNext(); first != nil {
		crash.Go(func() { r.work(first) })
	}
}

// takeNext makes the stalest entry that is due the current one. The lock must be held.
func (r *slowReader[K, T]) takeNext() *slowEntry[T] {
	var due []*slowEntry[T]
	for _, entry := range r.entries {
		if r.isDue(entry) {
			due = append(due, entry)
		}
	}
	r.current = nil
	if len(due) > 0 {
		r.current = slices.MinFunc(due, func(a, b *slowEntry[T]) int { return a.result.at.Compare(b.result.at) })
		r.current.began = r.now
	} else if r.idle != nil {
		close(r.idle)
		r.idle = nil
	}
	return r.current
}

func (r *slowReader[K, T]) isDue(entry *slowEntry[T]) bool {
	const overduePeriods = 10
	age := r.now.Sub(entry.result.at)
	if !entry.began.IsZero() || age <= 0 || age < entry.period {
		return false
	}
	if entry.urgent || age >= overduePeriods*entry.period {
		return r.credit > 0 && r.credit >= entry.cost
	}
	return r.credit == r.maxCredit
}

func (r *slowReader[K, T]) work(entry *slowEntry[T]) {
	runtime.LockOSThread() // so that the thread's CPU time is that of the reads
	defer runtime.UnlockOSThread()
	for entry != nil {
		r.lock.Lock()
		read := entry.read
		r.lock.Unlock()
		before := r.cpuClock()
		value := read()
		spent := r.cpuClock() - before
		slog.Debug(r.name, "cpu", spent)
		entry = r.finish(entry, value, spent)
	}
}

// finish returns the next entry to read, or nil.
func (r *slowReader[K, T]) finish(entry *slowEntry[T], value T, spent time.Duration) *slowEntry[T] {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.credit -= spent
	entry.result = slowResult[T]{value, entry.began}
	entry.began = time.Time{}
	if r.current != entry { // it was given up as stuck
		return nil
	}
	return r.takeNext()
}

func threadCPUTime() time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &spent) // it fails only for an unknown clock
	return time.Duration(spent.Nano())
}
