package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/ui"
)

// screenFlags holds the flags of the screen.
type screenFlags struct {
	ascii, noMouse   bool
	noBell, readOnly bool
	noRecord         bool
}

func (v *screenFlags) addScreen(flags *pflag.FlagSet) {
	addASCII(flags, &v.ascii)
	flags.BoolVar(&v.noMouse, "no-mouse", false, "leave the mouse to the terminal, so that text can be selected")
}

func addASCII(flags *pflag.FlagSet, ascii *bool) {
	flags.BoolVar(ascii, "ascii", !localeIsUTF8(), "draw with ASCII only (the default outside a UTF-8 locale)")
}

func hasScreen() bool { return term.IsTerminal(os.Stdout.Fd()) && os.Getenv("TERM") != "dumb" }

func (v *screenFlags) options(first *state.State) ui.Options {
	return ui.Options{First: first, ASCII: v.ascii, NoMouse: v.noMouse, Save: v.saveReport}
}

func (v *screenFlags) saveReport(s *state.State) (string, error) {
	path, err := filepath.Abs("ddptop-" + time.Now().Format("20060102-150405") + ".txt")
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(plain.Report(s, nil, v.ascii))
	return path, errors.Join(err, file.Close())
}

func (w *watchRun) view(ctx context.Context, options monitor.Options, alerts *alert.Watcher) error {
	f := &feed{alerts: alerts, rings: !w.noBell, tellsStale: w.hub == nil} // a hub says which host is late
	folder, err := history.DefaultFolder()
	hasHistory := err == nil && w.isLocal()
	if hasHistory {
		options.Restore = folder.Restore
		options.RestoreEnd = folder.RestoreEnd
	}
	if hasHistory && !w.noRecord {
		f.recorder = folder.Record(history.TrimTo(state.Filter{}, w.own()))
		defer f.recorder.Close()
		keepers, done := w.keepDigest(state.Filter{})
		defer done()
		options.Listeners = append(options.Listeners, recordingListener(f.recorder))
		options.Listeners = append(options.Listeners, keepers...)
	}
	if w.hub != nil {
		w.hub.FirstTimeout = monitor.StaleAfter / 2 // the slower hosts join as they answer
		w.hub.AwaitsSlow = false
	}
	// Collecting early is cheap, and saves a sixth of the memory at 128 hosts.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	ctx, cancel := context.WithCancel(ctx)
	f.pull, f.release = iter.Pull2(w.watch(ctx, options))
	defer f.close()
	defer cancel()
	// The screen is left alone until the first Update, so that a missing driver is one plain line.
	first, err := f.await()
	if err != nil {
		return err
	}
	view := w.options(first.State)
	view.Next = f.next
	view.ReadSource = w.sourceReader()
	view.NoStop = w.whyNoStop()
	if view.NoStop == "" {
		view.Stop = w.stop
	}
	return ui.Run(ctx, view)
}

func (w *watchRun) whyNoStop() string {
	switch {
	case w.scene != nil:
		return "Nothing can be stopped in the demo."
	case w.hub != nil:
		return "Jobs on other hosts cannot be stopped from here."
	case w.readOnly:
		return "Stopping is off: ddptop was started with --read-only."
	}
	return ""
}

func (w *watchRun) stop(targets []stop.Target, signal syscall.Signal) error {
	fs, err := proc.Open("/")
	if err != nil {
		return err
	}
	return stop.Send(fs, targets, signal, w.stops.Note)
}

// feed turns the loop's Updates into news for the view, which asks for them from goroutines of its own.
type feed struct {
	alerts     *alert.Watcher
	recorder   *history.Recorder // nil if nothing is recorded
	rings      bool
	tellsStale bool
	alertsTold int64

	mu      sync.Mutex // pull and release must not overlap
	pull    func() (monitor.Update, error, bool)
	release func()
}

func (f *feed) await() (monitor.Update, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	update, err, more := f.pull()
	if !more {
		return update, context.Canceled
	}
	return update, err
}

// close waits for a pull that is under way, so the loop's context must have ended.
func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.release()
}

func viewCause(cause monitor.Cause) ui.Cause {
	switch cause {
	case monitor.Slow, monitor.Starting:
		return ui.SlowDriver
	case monitor.HeldUp:
		return ui.NotTheDriver
	default:
		return ui.SilentDriver
	}
}

func (f *feed) next() ui.Update {
	update, err := f.await()
	news := ui.Update{State: update.State, Err: err, Notice: f.alerts.Problem()}
	if f.tellsStale {
		news.Stale = update.Stale
		news.Cause = viewCause(update.Cause)
	}
	if f.recorder != nil {
		news.Notice = cmp.Or(f.recorder.Problem(), news.Notice)
	}
	count := f.alerts.Count()
	news.Bell = f.rings && count > f.alertsTold
	f.alertsTold = count
	return news
}
