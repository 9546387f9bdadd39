package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/model/state"
)

// duration is a flag that takes a bare number as seconds, and days as well as Go's units.
type duration time.Duration

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }

func (d *duration) Set(text string) error {
	const longest = 3650 * 24 * time.Hour
	unit := time.Second
	number, inDays := strings.CutSuffix(text, "d")
	if inDays {
		unit = 24 * time.Hour
	}
	value, err := time.ParseDuration(text)
	if count, numberErr := strconv.ParseFloat(number, 64); numberErr == nil && count >= 0 && count <= float64(longest/unit) {
		value, err = time.Duration(count*float64(unit)), nil
	}
	if err != nil || value < 0 {
		return errors.New("give seconds, or a duration such as 500ms, 30s, 2h or 7d")
	}
	*d = duration(value)
	return nil
}

// period is a duration between looks.
type period struct{ duration }

func (p *period) Set(text string) error {
	const shortest = 100 * time.Millisecond
	if err := p.duration.Set(text); err != nil {
		return err
	}
	if p.value() < shortest {
		return fmt.Errorf("the shortest is %v", shortest)
	}
	return nil
}

func (d *duration) value() time.Duration { return time.Duration(*d) }

// narrowing holds --job, --user and --id.
type narrowing struct {
	job, user string
	gpus      []string
}

const everyone = "all"

func (n *narrowing) addNarrowing(flags *pflag.FlagSet) {
	flags.StringVar(&n.job, "job", "", "only this `job`: its letter, id, a pid, its Slurm id or part of its command")
	flags.StringVar(&n.user, "user", "", "only this `user`'s jobs, or \"all\"")
	flags.StringSliceVarP(&n.gpus, "id", "i", nil, "only these `GPUs`, by index, UUID or bus id")
}

// shown is what the screen, text and JSON cover: everyone's jobs, unless narrowed.
func (n *narrowing) shown() state.Filter {
	f := state.Filter{Job: n.job, User: n.user, GPUs: n.gpus}
	if n.user == everyone {
		f.User = ""
	}
	return f
}

// minded is what the bell, --on-finding and check cover: the user's own jobs, unless the user is root or
// names others.
func (n *narrowing) minded() state.Filter {
	f := n.shown()
	f.Mine = n.user == ""
	return f
}

// checkGPUs refuses an --id that names no GPU, which is more likely a slip than a wish to see nothing.
func (n *narrowing) checkGPUs(s *state.State) error {
	for _, id := range n.gpus {
		found := slices.ContainsFunc(s.Hosts, func(h state.Host) bool {
			return h.Err != "" || slices.ContainsFunc(h.GPUs, func(g state.GPU) bool { return state.NamesGPU(id, g.GPU) })
		})
		if !found {
			return fmt.Errorf("there is no GPU %q", id)
		}
	}
	return nil
}

// localeIsUTF8 follows POSIX's order of precedence.
func localeIsUTF8() bool {
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if locale := strings.ToLower(os.Getenv(name)); locale != "" {
			return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
		}
	}
	return false
}

// moment is a flag that takes a time, or how long ago.
type moment struct{ time.Time }

func (*moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.DateTime)
}

func (m *moment) Set(text string) error {
	now := time.Now()
	var ago duration
	if ago.Set(strings.TrimSuffix(text, " ago")) == nil {
		m.Time = now.Add(-ago.value())
		return nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			if m.Time = time.Date(now.Year(), now.Month(), now.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local); m.After(now) {
				m.Time = m.AddDate(0, 0, -1)
			}
			return nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			m.Time = t
			return nil
		}
	}
	return errors.New("give how long ago, such as 12h or 2d, or a time such as 03:00 or 2026-03-02 22:00")
}
