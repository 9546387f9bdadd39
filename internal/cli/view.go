package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/alert"
	"github.com/ddptop/ddptop/internal/monitor"
)

// viewing holds the flags of the screen.
type viewing struct {
	ascii, noMouse   bool
	noBell, readOnly bool
}

func (v *viewing) addTo(flags *pflag.FlagSet) {
	flags.BoolVar(&v.ascii, "ascii", !localeIsUTF8(), "draw with ASCII only (the default outside a UTF-8 locale)")
	flags.BoolVar(&v.noMouse, "no-mouse", false, "leave the mouse to the terminal, so that text can be selected")
}

func (w *watching) view(ctx context.Context, options monitor.Options, _ *alert.Watcher) error {
	return w.print(ctx, monitor.Start(ctx, w.source(), options), false)
}
