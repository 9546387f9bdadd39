package cli

import (
	"context"
	"errors"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history"
	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/linux/runner"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/monitor"
	"github.com/ddptop/ddptop/internal/output/alert"
	"github.com/ddptop/ddptop/internal/output/plain"
	"github.com/ddptop/ddptop/internal/source"
	"github.com/ddptop/ddptop/internal/source/childdriver"
	"github.com/ddptop/ddptop/internal/source/local"
)

const runName = "run"

const (
	// Once the command has ended, looks come this often until its jobs have ended too, or for this long.
	lastLooksInterval = 200 * time.Millisecond
	lastLooksTimeout  = 4 * time.Second
	// closingTimeout bounds all that follows the command's end, but for the user's own commands.
	closingTimeout = lastLooksTimeout + 4*time.Second
	stderrTimeout  = 2 * time.Second
)

// jobRun is ddptop run.
type jobRun struct {
	liveFlags
	commands alert.Commands
	noRelay  bool

	job    *runner.Job
	alerts *alert.Watcher
	own    *ownJobs
}

func runCommand() *cobra.Command {
	var r jobRun
	cmd := &cobra.Command{
		Use: runName + " [flags] -- COMMAND...", Short: "Run a job, record it, and say how it ended",
		Long: "Run a job, record it to history, and end with how it went. Its input, output, signals and exit code are\n" +
			"as without ddptop, and it runs on whatever becomes of the driver or of ddptop.",
		Example: "  ddptop run -- torchrun --nproc_per_node=8 train.py\n  srun ddptop run --on-end ./notify -- python train.py",
		RunE: func(_ *cobra.Command, command []string) error {
			if len(command) == 0 {
				return errors.New("give a command, as in: ddptop run -- torchrun train.py")
			}
			return exitStatus(r.run(command))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false) // what follows the command's name is its own
	addCommands(flags, &r.commands)
	flags.BoolVar(&r.noRelay, "no-relay", false, "never stand between the job and a terminal, even if its output then cannot be read")
	r.addInterval(flags)
	r.addNoStacks(flags)
	return cmd
}

// runHelper runs this process as one of those that run starts, if it is one.
func runHelper(args []string) (code int, isHelper bool) {
	switch {
	case len(args) > 0 && args[0] == runner.KeeperName:
		return runner.Keep(args[1:]), true
	case len(args) == 2 && args[1] == childdriver.Argument:
		childdriver.Serve(func() (local.Driver, error) {
			driver, err := gpu.Open()
			if err != nil {
				return nil, err
			}
			return local.WithLinks(driver), nil
		})
		return 0, true
	}
	return 0, false
}

// run itself only waits, so that nothing that goes wrong in watching can keep it from ending as the job does.
func (r *jobRun) run(command []string) (exitCode int) {
	job, err := runner.Start(command, !r.noRelay)
	if err != nil {
		complain("the job is not watched: " + err.Error())
		return runner.Exec(command)
	}
	if job.PID == 0 {
		<-job.Ended
		return runner.EndLike(job.Status)
	}
	r.job = job
	r.stops = &local.Stops{}
	r.alerts = alert.New(state.Filter{}, r.commands)
	r.own = newOwnJobs(command, job, r.alerts)
	closings := make(chan []string, 2)
	crash.BeforeDying(func() {
		closings <- []string{"a bug in ddptop stopped the recording"}
		select {} // the goroutine that panicked goes no further
	})
	crash.Go(func() { closings <- r.watch() })

	<-job.Ended
	var troubles []string
	select {
	case troubles = <-closings:
	case <-time.After(closingTimeout):
	}
	var ends []plain.Ending
	if err := crash.Contain(func() { ends = r.own.close() }); err != nil {
		troubles = append(troubles, err.Error())
	}
	deadline.Within(stderrTimeout, func() bool {
		width, _, _ := term.GetSize(os.Stderr.Fd()) // 0 for a file
		_, _ = os.Stderr.WriteString(plain.Closing(ends, width))
		new(complaints).update(troubles...)
		return true
	})
	r.awaitCommands()
	return runner.EndLike(job.Status)
}

// awaitCommands is cut short by a signal.
func (r *jobRun) awaitCommands() {
	for len(r.job.Signals) > 0 { // such as the one that ended the job
		<-r.job.Signals
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	crash.Go(func() {
		<-r.job.Signals
		cancel()
	})
	r.alerts.Wait(ctx, onEndTimeout)
	deadline.Within(stderrTimeout, func() bool {
		new(complaints).update(r.alerts.Problem())
		return true
	})
}

// watch records until the command's jobs have ended, and returns what went wrong.
func (r *jobRun) watch() (troubles []string) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	crash.Go(func() {
		<-r.job.Ended
		r.own.awaitEnds(lastLooksTimeout)
		cancel()
	})
	options := monitor.Options{Interval: r.interval.value()}
	folder, err := history.DefaultFolder()
	if err != nil {
		troubles = append(troubles, "History is not being saved: "+err.Error())
	} else {
		recorder := folder.Record(history.TrimTo(state.Filter{}, r.filterFlags.own()))
		keepers, done := r.keepDigest(state.Filter{})
		defer func() {
			done()
			recorder.Close()
			troubles = append(troubles, recorder.Problem())
		}()
		options.Listeners = append([]monitor.Listener{recordingListener(recorder)}, keepers...)
		options.Recall = r.digests().Read
	}
	options.Listeners = append(options.Listeners, monitor.Listener{Name: "Following the job", OnLook: r.own.observe})
	return append(troubles, follow(monitor.Watch(ctx, source.Source{Live: r.look}, options))...)
}

// follow returns the troubles that stand at the end.
func follow(updates iter.Seq2[monitor.Update, error]) (troubles []string) {
	for update, err := range updates {
		switch {
		case untilStopped(err) != nil:
			reason, _, _ := strings.Cut(err.Error(), " (") // without the loader's long message
			return []string{"the job was not recorded: " + reason}
		case update.State != nil:
			troubles = update.State.Problems
		case update.Stale >= monitor.CallTimeout:
			troubles = []string{monitor.ErrNoAnswer.Error() + ", so the recording has a gap"}
		}
	}
	return troubles
}

// look is the source. The collector is in this process since only an ancestor may read a job's stacks.
func (r *jobRun) look(ctx context.Context, observe source.Observe) error {
	driver, err := childdriver.Open(ctx, r.job.Ended)
	if err != nil {
		return err
	}
	collector, err := r.newCollector(ctx, driver)
	if err != nil {
		return err
	}
	collector.LendStacks(ctx)
	withStatus := func(look ...sample.Sample) {
		r.addStatus(look[0].Exits)
		observe(look...)
	}
	whileRunning, stop := context.WithCancel(ctx)
	defer stop()
	crash.Go(func() {
		<-r.job.Ended
		stop()
	})
	collector.WatchStart(whileRunning, r.job.PID, r.interval.value(), withStatus)
	collector.Watch(whileRunning, r.interval.value(), withStatus)
	collector.Watch(ctx, lastLooksInterval, withStatus)
	return nil
}

// addStatus may have to wait a moment, since /proc can show the command's end before its keeper tells of it.
func (r *jobRun) addStatus(exits []sample.Exit) {
	for i := range exits {
		if exits[i].PID != r.job.PID {
			continue
		}
		select {
		case <-r.job.Ended:
			exits[i].Status = opt.Of(r.job.Status)
		case <-time.After(time.Second):
		}
	}
}
