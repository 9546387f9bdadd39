package ddp_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestUnreadStacksAreALimitUntilTheyComeFromElsewhere(t *testing.T) {
	tr := newTraining(t, 1, 2)
	limitsWith := func(why sample.UnreadStack, stack *sample.Stack) string {
		taken := tr.Sample()
		for _, pid := range tr.job.Ranks {
			why.PID = pid
			taken.UnreadStacks = append(taken.UnreadStacks, why)
			if stack != nil {
				taken.Stacks = append(taken.Stacks, sample.StackRead{PID: pid, At: tr.Now, Stack: stack})
			}
		}
		tr.tracker.Observe(taken)
		tr.Now = tr.Now.Add(time.Second)
		return strings.Join(tr.tracker.State().Hosts[0].Limits, "\n")
	}
	refused := sample.UnreadStack{Refused: true}
	equal(t, "refused", limitsWith(refused, nil),
		"There is no permission to read the stacks of job A, so no line is named. Start jobs with ddptop run, or use sudo ddptop.")
	equal(t, "too new", limitsWith(sample.UnreadStack{Reason: "it runs Python 3.15"}, nil), "The stacks of job A cannot be read: it runs Python 3.15.")
	tr.Host.InContainer = true
	contains(t, limitsWith(refused, nil), "SYS_PTRACE")
	equal(t, "from a runner", limitsWith(refused, atLoader), "")
}
