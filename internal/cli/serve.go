package cli

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/metrics"
	"github.com/ddptop/ddptop/internal/source/local"
)

const loopback = "127.0.0.1"

type serveRun struct {
	liveFlags
	address string
}

func serveCommand() *cobra.Command {
	var s serveRun
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve metrics for Prometheus",
		Example: "  ddptop serve\n  ddptop serve --listen 0.0.0.0:9477    for a Prometheus on another machine",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&s.address, "listen", loopback+":9477", "the `address` to listen on; a port alone is on "+loopback)
	s.addFilters(cmd.Flags())
	s.addInterval(cmd.Flags())
	s.addNoStacks(cmd.Flags())
	return cmd
}

func (s *serveRun) run(ctx context.Context) error {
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
	exporter := metrics.New(s.interval.value())
	crash.Go(func() { stop(exporter.Serve(ctx, listener)) })
	announce := sync.OnceFunc(func() { complain("serving http://" + listener.Addr().String() + "/metrics") })
	var told complaints
	delays := s.delayNotices()
	for update, err := range s.watch(ctx, monitor.Options{Filter: s.shown()}) {
		if errors.Is(err, context.Canceled) {
			break
		}
		if err != nil {
			return err
		}
		delays.tell(update)
		if update.State != nil { // of a silence, the age of the sample tells
			exporter.Update(update.State)
			announce()
			told.update(update.State.Problems...)
		}
	}
	return untilStopped(context.Cause(ctx))
}
