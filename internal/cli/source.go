package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/collect"
	"github.com/ddptop/ddptop/internal/demo"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/proc"
)

// driverPatience is how long a look may take. Without persistence mode, starting the driver takes seconds.
const driverPatience = 14 * time.Second

// sourcing holds the flags that say where Samples come from, and how often.
type sourcing struct {
	interval period
	scene    *demo.Scene
	// stops is set where exits are watched, which a single look has no use for.
	stops *collect.Stops
}

func (s *sourcing) addInterval(flags *pflag.FlagSet) {
	s.interval.duration = duration(time.Second)
	flags.Var(&s.interval, "interval", "time between looks")
}

func (s *sourcing) isLocal() bool { return s.scene == nil }

func (s *sourcing) source() monitor.Source {
	if s.scene != nil {
		show := s.scene.Open(time.Now())
		return monitor.Source{History: show.History, Live: func(ctx context.Context, observe monitor.Observe) error {
			monitor.Every(ctx, s.interval.value(), func() { observe(show.Look(time.Now())...) })
			return nil
		}}
	}
	return monitor.Source{Live: s.watchThisHost}
}

func (s *sourcing) watchThisHost(ctx context.Context, observe monitor.Observe) error {
	driver, err := gpu.Open()
	if err != nil {
		return err
	}
	fs, err := proc.Open("/")
	if err != nil {
		return err
	}
	collector := collect.New(driver, fs)
	if s.stops != nil {
		collector.WatchExits(s.stops)
	}
	monitor.Every(ctx, s.interval.value(), func() {
		look := collector.Sample(time.Now)
		look.Host.ViewerUID = os.Geteuid()
		observe(look)
	})
	return nil
}
