package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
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
	count, err := strconv.ParseFloat(number, 64)
	if err == nil && count >= 0 && count <= float64(longest/unit) {
		*d = duration(count * float64(unit))
		return nil
	}
	value, err := time.ParseDuration(text)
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

// size is a flag that takes an amount of GPU memory. G and GB are GiB too, as they are on a card's box.
type size int64

var sizeForm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?([kmgt])(i?b?)$`)

func (*size) Type() string { return "size" }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.Size(int64(*s))
}

func (s *size) Set(text string) error {
	const maxBytes = 1 << 50
	parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return errors.New("give a number with its unit, such as 16G, 1.5GiB or 16000M")
	}
	count, err := strconv.ParseFloat(parts[1], 64)
	bytes := math.Ldexp(count, 10*(1+strings.Index("kmgt", parts[2])))
	if err != nil || bytes < 1 || bytes > maxBytes {
		return errors.New("give a size above 0 that a GPU could have")
	}
	*s = size(bytes)
	return nil
}

// filterFlags holds --job, --user and --id.
type filterFlags struct {
	jobs, gpus []string
	user       string
}

const everyone = "all"

func (f *filterFlags) addFilters(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.jobs, "job", nil, "only this `job`: its letter, id, a pid, its Slurm id or part of its command; may be repeated")
	flags.StringVar(&f.user, "user", "", "only this `user`'s jobs, or \"all\"")
	f.addGPUs(flags)
}

func (f *filterFlags) addGPUs(flags *pflag.FlagSet) {
	flags.StringSliceVarP(&f.gpus, "id", "i", nil, "only these `GPUs`, by index, UUID or bus id")
}

// shown is what the screen, text and JSON cover: everyone's jobs, unless narrowed.
func (f *filterFlags) shown() state.Filter {
	jobs := list.Filter(f.jobs, func(name string) bool { return name != "" }) // as from a script's unset variable
	filter := state.Filter{Jobs: jobs, User: f.user, GPUs: f.gpus}
	if f.user == everyone {
		filter.User = ""
	}
	return filter
}

// own is what the bell, --on-finding and check cover, and whose command lines are recorded: the user's own
// jobs, unless the user is root or names others.
func (f *filterFlags) own() state.Filter {
	filter := f.shown()
	filter.Mine = f.user == ""
	return filter
}

// checkGPUs refuses an --id that names no GPU, which is more likely a slip than a wish to see nothing.
func (f *filterFlags) checkGPUs(s *state.State) error {
	for _, id := range f.gpus {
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
	if err := ago.Set(strings.TrimSuffix(text, " ago")); err == nil {
		m.Time = now.Add(-ago.value())
		return nil
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			m.Time = time.Date(now.Year(), now.Month(), now.Day(), t.Hour(), t.Minute(), t.Second(), 0, time.Local)
			if m.After(now) {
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
