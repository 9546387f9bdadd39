package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/cli/free"
	"github.com/ddptop/ddptop/internal/monitor"
)

type freeRun struct {
	liveFlags
	count  int
	memory size
	wait   bool
}

func freeCommand() *cobra.Command {
	var f freeRun
	cmd := &cobra.Command{
		Use: "free", Short: "Print the GPUs that are free, for CUDA_VISIBLE_DEVICES",
		Long: "Print the emptiest GPUs that have no compute process, in index order, as 1,3. It picks among\n" +
			"CUDA_VISIBLE_DEVICES where that is set, and prints UUIDs on a host with unlike cards.\n\n" +
			"It reserves nothing: anyone may take a GPU before your job does.\n\n" +
			"If there are too few it prints nothing and exits 1. Stop there, since an empty\nCUDA_VISIBLE_DEVICES hides every GPU.",
		Example: "  gpus=$(ddptop free -n 2 --wait) && CUDA_VISIBLE_DEVICES=$gpus torchrun ...\n  ddptop free --memory 16G -i 0,1,2,3",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVarP(&f.count, "count", "n", 1, "the `number` of GPUs")
	flags.Var(&f.memory, "memory", "take any GPU with this much free, used or not: 16G or 16000M, where G is GiB")
	flags.BoolVar(&f.wait, "wait", false, "wait until enough have stayed free for "+free.SettleTime.String())
	f.addGPUs(flags)
	f.addInterval(flags)
	return cmd
}

func (f *freeRun) run(ctx context.Context) error {
	if f.count < 1 {
		return errors.New("-n takes 1 or more")
	}
	picker := free.NewPicker(free.Request{Count: f.count, FreeBytes: int64(f.memory), IDs: f.gpus, Settles: f.wait}, os.LookupEnv)
	delays := f.delayNotices()
	var told complaints
	var progress waitNotices
	// The looks are not narrowed, since CUDA's numbering depends on every card.
	for update, err := range f.watch(ctx, monitor.Options{FirstTimeout: monitor.CallTimeout}) {
		if err != nil {
			return err
		}
		delays.tell(update)
		if update.Cause.Err() != nil {
			picker.Forget()
		}
		if update.State == nil {
			continue
		}
		answer := picker.Pick(update.State, time.Now())
		told.update(answer.Assumption)
		switch {
		case answer.Devices != "":
			_, err := fmt.Fprintln(os.Stdout, answer.Devices)
			return err
		case answer.Hopeless || !f.wait:
			complain("cannot give " + answer.Shortage)
			return exitStatus(exitTooFew)
		}
		if progress.isDue(answer.Shortage, time.Now()) {
			complain("waiting for " + answer.Shortage + ". Nothing is reserved.")
		}
	}
	return ctx.Err()
}

// waitNotices picks the news that is worth a line. It lets ever less through, so that a night's wait fills no log.
type waitNotices struct {
	last     string
	pause    time.Duration
	quietEnd time.Time
}

func (w *waitNotices) isDue(news string, now time.Time) bool {
	const firstPause, maxPause = 5 * time.Second, 30 * time.Minute
	if news == w.last || now.Before(w.quietEnd) {
		return false
	}
	w.last = news
	w.pause = min(max(2*w.pause, firstPause), maxPause)
	w.quietEnd = now.Add(w.pause)
	return true
}
