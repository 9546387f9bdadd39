package monitor

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ddptop/ddptop/internal/source"
)

// scripted has each look make calls that take so long. A negative one is time spent outside the driver.
func scripted(looks ...[]time.Duration) source.Source {
	n, _ := oneRank()
	pulse := &source.Pulse{}
	return source.Source{Pulse: pulse, Live: func(ctx context.Context, observe source.Observe) error {
		for _, calls := range looks {
			for _, took := range calls {
				end := func(string) {}
				if took >= 0 {
					end = pulse.Begin("")
				}
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(took.Abs()):
				}
				end("")
			}
			pulse.EndLook()
			n.Now = time.Now()
			observe(n.Sample())
			time.Sleep(time.Millisecond)
		}
		return context.Canceled
	}}
}

func TestOnlyTheSilenceOfOneCallIsTimed(t *testing.T) {
	type calls = []time.Duration
	quick := calls{time.Millisecond}
	slow := slices.Repeat(calls{150 * time.Millisecond}, 400)
	cold := slices.Repeat(calls{3100 * time.Millisecond}, 20)
	for name, c := range map[string]struct {
		looks  []calls
		causes []Cause
		end    error
	}{
		"many slow calls":     {[]calls{slow, quick, slow}, []Cause{Slow}, context.Canceled},
		"a cold driver":       {[]calls{cold, cold}, []Cause{Starting, Slow}, context.Canceled},
		"a hang at the start": {[]calls{{time.Hour}}, []Cause{Starting}, ErrNoAnswer},
		"a later hang":        {[]calls{quick, {time.Hour}}, []Cause{Silent}, context.Canceled},
		"slow, then hung":     {[]calls{cold, {time.Hour}}, []Cause{Starting, Slow, Silent}, context.Canceled},
		"held up elsewhere":   {[]calls{{time.Millisecond, -time.Hour}}, []Cause{HeldUp}, errHeldUp},
	} {
		synctest.Test(t, func(t *testing.T) {
			var causes []Cause
			var end error
			for update, err := range Watch(t.Context(), scripted(c.looks...), Options{Interval: time.Second, FirstTimeout: CallTimeout}) {
				end = err
				if update.Cause != OnTime {
					causes = slices.Compact(append(causes, update.Cause))
				}
			}
			if !slices.Equal(causes, c.causes) || !errors.Is(end, c.end) {
				t.Errorf("%s: causes %v, then %v", name, causes, end)
			}
		})
	}
}
