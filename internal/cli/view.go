package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/linux/stop"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/ui"
)

const (
	// firstLookPatience is how long the screen is left alone, so that a missing driver is one plain line.
	firstLookPatience = 500 * time.Millisecond
	// staleAfter is how late a look may be before the view says so.
	staleAfter = 1500 * time.Millisecond
)

// viewing holds the flags of the screen.
type viewing struct {
	ascii, noMouse   bool
	noBell, readOnly bool
	noRecord         bool
}

func (v *viewing) addViewing(flags *pflag.FlagSet) {
	addASCII(flags, &v.ascii)
	flags.BoolVar(&v.noMouse, "no-mouse", false, "leave the mouse to the terminal, so that text can be selected")
}

func addASCII(flags *pflag.FlagSet, ascii *bool) {
	flags.BoolVar(ascii, "ascii", !localeIsUTF8(), "draw with ASCII only (the default outside a UTF-8 locale)")
}

func hasScreen() bool { return term.IsTerminal(os.Stdout.Fd()) && os.Getenv("TERM") != "dumb" }

func (v *viewing) options(first *state.State) ui.Options {
	return ui.Options{First: first, ASCII: v.ascii, NoMouse: v.noMouse, Save: v.saveReport}
}

func (v *viewing) saveReport(s *state.State) (string, error) {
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

func (w *watching) view(ctx context.Context, options monitor.Options, alerts *alert.Watcher) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	feed := &feed{watching: w, alerts: alerts, heard: time.Now()}
	if feed.recorder = w.useHistory(&options); feed.recorder != nil {
		defer feed.recorder.Close()
	}
	if w.hub != nil {
		w.hub.FirstPatience = staleAfter / 2 // the slower hosts join as they answer
	}
	// One host's heap is so small that collecting it often costs nothing, and saves more than it holds.
	if w.hub == nil && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
	}
	feed.monitor = monitor.Start(ctx, w.source(), options)
	first := feed.await(ctx, firstLookPatience)
	if first.Err != nil {
		return first.Err
	}
	view := w.options(first.State)
	view.Next = func() ui.Update { return feed.next(ctx) }
	if view.NoStop = w.whyNoStop(); view.NoStop == "" {
		view.Stop = w.stop
	}
	return ui.Run(ctx, view)
}

// useHistory has a view of this host restore history and add to it. It returns nil if nothing is recorded.
func (w *watching) useHistory(options *monitor.Options) *history.Recorder {
	folder, err := history.DefaultFolder()
	if err != nil || !w.isLocal() {
		return nil
	}
	if options.Restore = folder.Restore; w.noRecord {
		return nil
	}
	recorder, redact, onLook := folder.Record(), w.redacting(), options.OnLook
	options.OnLook = func(look []sample.Sample, s *state.State) {
		onLook(look, s)
		recorder.Write(redact(look), s)
	}
	return recorder
}

func (w *watching) whyNoStop() string {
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

func (w *watching) stop(targets []stop.Target, signal syscall.Signal) error {
	fs, err := proc.Open("/")
	if err != nil {
		return err
	}
	return stop.Send(fs, targets, signal, w.stops.Note)
}

// feed turns a monitor's States, and its silences, into news for the view.
type feed struct {
	*watching
	monitor  *monitor.Monitor
	alerts   *alert.Watcher
	recorder *history.Recorder // nil if nothing is recorded
	heard    time.Time
	checked  bool
	rung     int64
}

func (f *feed) next(ctx context.Context) ui.Update {
	due := f.heard.Add(f.interval.value() + staleAfter)
	patience := time.Until(due)
	if patience <= 0 {
		patience = time.Second
	}
	u := f.await(ctx, min(patience, 3*time.Second))
	if time.Now().After(due) && u.State == nil && f.hub == nil { // a hub says which host is late
		u.Stale = time.Since(f.heard)
	}
	count := f.alerts.Count()
	u.Bell, f.rung, u.Notice = count > f.rung && !f.noBell, count, f.alerts.Problem()
	if f.recorder != nil {
		u.Notice = cmp.Or(f.recorder.Problem(), u.Notice)
	}
	return u
}

func (f *feed) await(ctx context.Context, patience time.Duration) ui.Update {
	s, err := f.monitor.Next(ctx, patience)
	switch {
	case errors.Is(err, monitor.ErrNoAnswer):
		return ui.Update{}
	case err == nil && !f.checked:
		f.checked, err = true, f.checkGPUs(s)
	}
	f.heard = time.Now()
	return ui.Update{State: s, Err: err}
}
