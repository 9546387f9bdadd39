package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/demo"
	"github.com/ddptop/ddptop/internal/source/local"
	"github.com/ddptop/ddptop/internal/source/remote"
)

// hostTimeout is how long a first look waits for a host that says nothing.
const hostTimeout = 12 * time.Second

// sourceFlags holds the flags that say where Samples come from, and how often.
type sourceFlags struct {
	interval period
	scene    *demo.Scene
	// stops is set where exits and RAM are watched, which a single look has no use for.
	stops *local.Stops
	// showsOutput is set where the tail of what jobs print can come on screen.
	showsOutput bool
	noStacks    bool
	// awaitsStacks has the first look wait for the stacks of every rank and loader worker.
	awaitsStacks bool

	hostList, slurmJob, remoteCommand string
	hub                               *remote.Hub
}

// addHosts wraps the command's RunE, so that no connection outlives it.
func (s *sourceFlags) addHosts(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.hostList, "hosts", "", "watch these `hosts` over ssh: a,b or node[01-16] or @file")
	flags.StringVar(&s.slurmJob, "slurm", "", "watch the nodes of this Slurm `job`, through srun")
	flags.StringVar(&s.remoteCommand, "remote-command", "", "the shell `command` that runs ddptop on those hosts")
	cmd.MarkFlagsMutuallyExclusive("hosts", "slurm")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		hub := &remote.Hub{Transport: remote.SSH, RemoteCommand: s.remoteCommand, FirstTimeout: hostTimeout, AwaitsSlow: true}
		switch {
		case flags.Changed("hosts"):
			hub.Names, err = remote.Expand(s.hostList)
		case flags.Changed("slurm"):
			hub.Names, hub.Transport, err = remote.Slurm(cmd.Context(), s.slurmJob)
		case s.remoteCommand != "":
			return errors.New("--remote-command needs --hosts or --slurm")
		default:
			return run(cmd, args)
		}
		if err != nil {
			return err
		}
		hub.OwnPath, _ = os.Executable()
		s.hub = hub
		ctx, hangUp := context.WithCancel(cmd.Context())
		defer hub.Wait()
		defer hangUp()
		cmd.SetContext(ctx)
		return run(cmd, args)
	}
}

func (s *sourceFlags) addInterval(flags *pflag.FlagSet) {
	s.interval.duration = duration(time.Second)
	flags.Var(&s.interval, "interval", "time between looks")
}

func (s *sourceFlags) addNoStacks(flags *pflag.FlagSet) {
	flags.BoolVar(&s.noStacks, "no-stacks", false, "do not read the ranks' Python stacks")
}

func (s *sourceFlags) isLocal() bool { return s.scene == nil && s.hub == nil }

func (s *sourceFlags) open() source.Source {
	if s.scene != nil {
		show := s.scene.Open(time.Now())
		return source.Source{History: show.History, Live: func(ctx context.Context, observe source.Observe) error {
			source.Every(ctx, s.interval.value(), func() { observe(show.Look(time.Now())...) })
			return nil
		}}
	}
	if s.hub != nil {
		s.hub.Interval = s.interval.value()
		s.hub.NoStacks = s.noStacks
		return source.Source{Live: s.hub.Watch, Pulse: &s.hub.Pulse}
	}
	pulse := &source.Pulse{}
	return source.Source{Pulse: pulse, Live: func(ctx context.Context, observe source.Observe) error {
		return s.watchThisHost(ctx, pulse, observe)
	}}
}

func (s *sourceFlags) watchThisHost(ctx context.Context, pulse *source.Pulse, observe source.Observe) error {
	began := time.Now()
	driver, err := gpu.OpenTraced(pulse.Begin)
	slog.Debug("driver start", "took", time.Since(began), "error", err)
	if err != nil {
		return err
	}
	collector, err := s.newCollector(ctx, local.WithLinks(driver))
	if err != nil {
		return err
	}
	collector.Watch(ctx, s.interval.value(), func(look ...sample.Sample) {
		look[0].SlowDriver = pulse.EndLook()
		observe(look...)
	})
	return nil
}

// newCollector reads as much of this host as the command has a use for.
func (s *sourceFlags) newCollector(ctx context.Context, driver local.Driver) (*local.Collector, error) {
	fs, err := proc.Open("/")
	if err != nil {
		return nil, err
	}
	collector := local.New(driver, fs)
	collector.ReadOutputs(s.showsOutput)
	collector.WatchCPULimits()
	keepsWatching := s.stops != nil
	if keepsWatching {
		collector.WatchExits(s.stops)
		collector.WatchRAM()
	}
	if !s.noStacks && (keepsWatching || s.awaitsStacks) {
		collector.WatchStacks(ctx)
	}
	if s.awaitsStacks {
		collector.AwaitStacks()
	}
	return collector, nil
}
