package cli

import (
	"context"
	"iter"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/history/digest"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/source"
)

const (
	// commandTimeout is how long ddptop waits for the user's commands before it exits. They run on after that.
	commandTimeout = time.Second
	// onEndTimeout stands in for it where ddptop ends with the job, since Slurm then kills what is left.
	onEndTimeout = time.Minute
)

// liveFlags are those of every command that watches.
type liveFlags struct {
	sourceFlags
	filterFlags
	digestReader *digest.Reader // made by digests
}

// watch is the loop of every such command.
func (l *liveFlags) watch(ctx context.Context, options monitor.Options) iter.Seq2[monitor.Update, error] {
	options.Interval = l.interval.value()
	options.CheckFirst = l.checkGPUs
	if reader := l.digests(); reader != nil {
		options.Recall = reader.Read
	}
	return monitor.Watch(ctx, l.open(), options)
}

// delayNotices say on stderr why no look comes, for the commands without a screen.
type delayNotices struct {
	interval time.Duration
	// repeatsSlow is for a ddptop on another host that reads this one, and waits for as long as it hears that.
	repeatsSlow bool

	toldSlow, toldStale bool
}

func (l *liveFlags) delayNotices() *delayNotices { return &delayNotices{interval: l.interval.value()} }

// tell speaks of a slow driver once, and of a silence once each time that it happens.
func (d *delayNotices) tell(update monitor.Update) {
	if update.Cause == monitor.Slow && (!d.toldSlow || d.repeatsSlow) {
		d.toldSlow = true
		complain(source.SlowNotice + "; still waiting. If persistence mode is off, turn it on as root: nvidia-smi -pm 1")
	}
	if update.State != nil {
		d.toldStale = false
	}
	err := update.Cause.Err()
	if err != nil && !d.toldStale && update.Stale >= d.interval+monitor.CallTimeout {
		d.toldStale = true
		complain(err.Error() + "; still waiting")
	}
}

func addOnFinding(flags *pflag.FlagSet, command *string) {
	flags.StringVar(command, "on-finding", "", "run this shell `command` on each new warning, with the finding as JSON on stdin")
}

func addCommands(flags *pflag.FlagSet, commands *alert.Commands) {
	addOnFinding(flags, &commands.OnFinding)
	flags.StringVar(&commands.OnEnd, "on-end", "", "run this shell `command` when a job ends, with the job as JSON on stdin")
}

func alertListener(observe func(*state.State)) monitor.Listener {
	return monitor.Listener{Name: "Alerts", OnLook: func(_ []sample.Sample, s *state.State) { observe(s) }}
}

func recordingListener(sink history.Sink) monitor.Listener {
	return monitor.Listener{Name: "Recording", OnLook: sink.Write}
}
