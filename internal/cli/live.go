package cli

import (
	"context"
	"iter"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
)

// commandTimeout is how long ddptop waits for --on-finding's commands before it exits. They run on after that.
const commandTimeout = time.Second

// liveFlags are those of every command that watches.
type liveFlags struct {
	sourceFlags
	filterFlags
}

// watch is the loop of every such command.
func (l *liveFlags) watch(ctx context.Context, options monitor.Options) iter.Seq2[monitor.Update, error] {
	options.Interval = l.interval.value()
	options.CheckFirst = l.checkGPUs
	return monitor.Watch(ctx, l.open(), options)
}

// silenceLimit is how long a command without a screen waits for a look before it says that none comes.
func (l *liveFlags) silenceLimit() time.Duration { return l.interval.value() + driverTimeout }

func addOnFinding(flags *pflag.FlagSet, command *string) {
	flags.StringVar(command, "on-finding", "", "run this shell `command` on each new warning, with the finding as JSON on stdin")
}

func alertListener(observe func(*state.State)) monitor.Listener {
	return monitor.Listener{Name: "Alerts", OnLook: func(_ []sample.Sample, s *state.State) { observe(s) }}
}

func recordingListener(sink history.Sink) monitor.Listener {
	return monitor.Listener{Name: "Recording", OnLook: sink.Write}
}
