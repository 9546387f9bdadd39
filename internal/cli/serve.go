package cli

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/metrics"
	"github.com/ddptop/ddptop/internal/source/local"
)

const loopback = "127.0.0.1"

type serving struct {
	sourcing
	narrowing
	address string
}

func serveCommand() *cobra.Command {
	var s serving
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve metrics for Prometheus",
		Example: "  ddptop serve\n  ddptop serve --listen 0.0.0.0:9477    for a Prometheus on another machine",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&s.address, "listen", loopback+":9477", "the `address` to listen on; a port alone is on "+loopback)
	s.addNarrowing(cmd.Flags())
	s.addInterval(cmd.Flags())
	return cmd
}

func (s *serving) run(ctx context.Context) error {
	address := s.address
	if port := strings.TrimPrefix(address, ":"); strings.Trim(port, "0123456789") == "" {
		address = net.JoinHostPort(loopback, port)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.stops = &local.Stops{}
	exporter, m := metrics.New(s.interval.value()), monitor.Start(ctx, s.source(), monitor.Options{Filter: s.shown()})
	go func() { stop(exporter.Serve(ctx, listener)) }()
	for announced := false; ; {
		latest, err := m.Next(ctx, s.interval.value()+driverPatience)
		switch {
		case errors.Is(err, monitor.ErrNoAnswer): // the age of the sample says so
			continue
		case errors.Is(err, context.Canceled):
			return untilStopped(context.Cause(ctx))
		case err != nil:
			return err
		case !announced:
			if err := s.checkGPUs(latest); err != nil {
				return err
			}
			complain("serving http://" + listener.Addr().String() + "/metrics")
			announced = true
		}
		exporter.Update(latest)
	}
}
