package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/source/demo"
	"github.com/ddptop/ddptop/internal/source/local"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// watchRun holds the flags of the root command and of demo.
type watchRun struct {
	liveFlags
	screenFlags
	once, json, line bool
	loop             period
	commands         alert.Commands
}

func (w *watchRun) addTo(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.BoolVarP(&w.once, "once", "1", false, "print one look as text")
	flags.BoolVar(&w.json, "json", false, "print one look as JSON")
	flags.BoolVar(&w.line, "line", false, "print one look in at most 80 columns, for a status bar")
	flags.VarP(&w.loop, "loop", "l", "print a look every so many `seconds`")
	w.addFilters(flags)
	w.addInterval(flags)
	w.addScreen(flags)
	flags.BoolVar(&w.noBell, "no-bell", false, "do not ring the bell on a new warning")
	addCommands(flags, &w.commands)
}

// Command is the whole command line, for running it and for writing its manual.
func Command() *cobra.Command {
	var w watchRun
	root := &cobra.Command{
		Use:   "ddptop",
		Short: "Watch PyTorch DDP jobs on NVIDIA GPUs",
		Long: "ddptop groups GPU processes into jobs and ranks, and names the rank, the step and the line of code:\n" +
			"why a job is slow or stuck, what opened GPU 0, when memory will run out and why a job died.\n" +
			"It needs no root, no daemon and no change to the training code.",
		Example: `  ddptop                     the live view; press ? for keys
  ddptop demo                the same on a simulated node, with no GPU
  ddptop --once              one look, as text to paste into an issue
  ddptop --json -l 5         a line of JSON every 5 seconds
  ddptop --job A -i 0,1      only job A, and only GPUs 0 and 1
  ddptop run -- torchrun ... run a job, record it and say how it ended
  ddptop check --for 1m      exit 1 if a warning stands after a minute
  ddptop stacks              the line that each rank is at now
  ddptop free -n 2 --wait    two free GPUs, for CUDA_VISIBLE_DEVICES
  ddptop report --since 12h  what happened last night
  ddptop --hosts node[01-16] one job across nodes, over ssh`,
		Version: versionText(), Args: refuseCommand, SilenceErrors: true, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return w.run(cmd.Context()) },
	}
	root.SetFlagErrorFunc(explainFlagError)
	w.addTo(root.Flags())
	root.Flags().BoolVar(&w.readOnly, "read-only", false, "turn off the key that stops jobs")
	root.Flags().BoolVar(&w.noRecord, "no-record", false, "keep no history on disk")
	w.addNoStacks(root.Flags())
	w.addHosts(root)
	addDebug(root)
	commands := []*cobra.Command{
		demoCommand(), checkCommand(), stacksCommand(), runCommand(), recordCommand(), replayCommand(), reportCommand(),
		freeCommand(), serveCommand(), doctorCommand(),
	}
	for _, cmd := range commands {
		addDebug(cmd)
		root.AddCommand(cmd)
	}
	root.AddCommand(smiCommand())
	return root
}

func demoCommand() *cobra.Command {
	var w watchRun
	var scenes strings.Builder
	var names []string
	for _, scene := range demo.Scenes() {
		fmt.Fprintf(&scenes, "\n  %-10s  %s", scene.Name, scene.About)
		names = append(names, scene.Name)
	}
	cmd := &cobra.Command{
		Use: "demo [SCENE]", Short: "Show a simulated node; needs no GPU",
		Long: "Show a simulated node. Its findings come from the real detectors.\n\nScenes:" + scenes.String(),
		Args: cobra.MaximumNArgs(1), ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.Join(args, "")
			scene, err := demo.Find(name)
			if err != nil {
				return withHint(err, suggestion(name, "", names), cmd)
			}
			w.scene = &scene
			return w.run(cmd.Context())
		},
	}
	w.addTo(cmd.Flags())
	return cmd
}

func (w *watchRun) run(ctx context.Context) error {
	if w.line && w.json {
		return errors.New("give --line or --json, not both")
	}
	looping := w.loop.value() > 0
	live := !w.once && !w.json && !w.line && !looping && hasScreen()
	if looping {
		w.interval = w.loop
	}
	w.showsOutput = live
	if live || looping {
		w.stops = &local.Stops{}
	}
	alerts := alert.New(w.own(), w.commands)
	options := monitor.Options{Filter: w.shown(), Listeners: []monitor.Listener{alertListener(alerts.Observe)}}
	if live {
		return untilStopped(w.view(ctx, options, alerts))
	}
	defer alerts.Wait(context.Background(), commandTimeout)
	err := w.print(ctx, options, looping)
	if looping {
		return untilStopped(err)
	}
	return err
}

func (w *watchRun) print(ctx context.Context, options monitor.Options, looping bool) error {
	options.FirstTimeout = monitor.CallTimeout
	options.OneLook = !looping
	delays := w.delayNotices()
	for update, err := range w.watch(ctx, options) {
		if err != nil {
			return err
		}
		delays.tell(update)
		if err := w.printStaleLine(update, looping); err != nil {
			return err
		}
		if update.State == nil {
			continue
		}
		if err := w.printLook(update.State, looping); err != nil {
			return err
		}
		if !looping {
			return noHostAnswered(update.State)
		}
	}
	return nil
}

// printStaleLine is for a status bar, which shows the last line that it got however old that is.
func (w *watchRun) printStaleLine(update monitor.Update, looping bool) error {
	cause := update.Cause.Err()
	if !w.line || !looping || cause == nil {
		return nil
	}
	_, err := fmt.Fprintf(os.Stdout, "? %v (%s)\n", cause, humanize.Span(update.Stale))
	return err
}

func noHostAnswered(s *state.State) error {
	if slices.ContainsFunc(s.Hosts, func(h state.Host) bool { return h.Err == "" }) {
		return nil
	}
	complain("no host answered. " + s.Hosts[0].Name + ": " + s.Hosts[0].Err)
	return exitStatus(exitNoDriver)
}

func (w *watchRun) printLook(s *state.State, looping bool) error {
	if w.json {
		return jsondoc.Write(os.Stdout, jsondoc.Look(s), !looping)
	}
	if w.line {
		_, err := os.Stdout.WriteString(plain.Line(s))
		return err
	}
	look := plain.Look(s)
	if looping {
		look += "\n"
	}
	_, err := os.Stdout.WriteString(look)
	return err
}
