package local

import (
	"maps"
	"time"

	"github.com/ddptop/ddptop/internal/linux/deadline"
	"github.com/ddptop/ddptop/internal/linux/proc"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// routeFinder learns where processes' streams end up, once for all that share a file, a pipe or a terminal.
type routeFinder struct {
	fs       *proc.FS
	routes   map[routeKey]*route
	naming   *deadline.Calls[sample.ProcessID, [2]proc.FileID]
	tracking *deadline.Calls[routeKey, proc.Outlet]
}

type routeKey struct {
	start proc.FileID
	uid   int // what may be read depends on it
}

type route struct {
	key    routeKey
	outlet proc.Outlet
	// taken is true once someone has taken over the outlet's file.
	taken  bool
	wanted bool // since the last sweep
	// A route that leads nowhere is tried again, ever more rarely: tee or a batch job's file may come late.
	tried time.Time
	pause time.Duration
}

func newRouteFinder(fs *proc.FS, budget *deadline.Budget) *routeFinder {
	return &routeFinder{
		fs: fs, routes: map[routeKey]*route{},
		naming: deadline.NewCalls[sample.ProcessID, [2]proc.FileID](budget), tracking: deadline.NewCalls[routeKey, proc.Outlet](budget),
	}
}

// of returns the routes of a process's stderr and stdout. It returns false while they are not known.
func (f *routeFinder) of(p *sample.Program, now time.Time) (routes [2]*route, found bool) {
	streams := [2]proc.Stream{proc.Stderr, proc.Stdout}
	starts, found := f.naming.Get(p.ProcessID, func() [2]proc.FileID {
		return [2]proc.FileID{f.fs.StreamID(p.PID, streams[0]), f.fs.StreamID(p.PID, streams[1])}
	})
	if !found {
		return routes, false
	}
	for i, stream := range streams {
		routes[i] = f.route(routeKey{starts[i], p.UID}, p.PID, stream, now)
		found = found && !routes[i].tried.IsZero()
	}
	return routes, found
}

func (f *routeFinder) route(key routeKey, pid int, stream proc.Stream, now time.Time) *route {
	if f.routes[key] == nil {
		f.routes[key] = &route{key: key}
	}
	r := f.routes[key]
	r.wanted = true
	if r.outlet.Source != "" || now.Sub(r.tried) < r.pause {
		return r
	}
	outlet, answered := f.tracking.Get(key, func() proc.Outlet {
		if key.start == (proc.FileID{}) {
			return proc.Outlet{}
		}
		return f.fs.FindOutlet(pid, stream)
	})
	if answered {
		r.outlet = outlet
		r.tried = now
		r.pause = max(2*r.pause, slowPeriod)
	}
	return r
}

// forget drops the routes to an outlet that has been closed.
func (f *routeFinder) forget(outlet proc.FileID) {
	maps.DeleteFunc(f.routes, func(_ routeKey, r *route) bool { return r.taken && r.outlet.ID == outlet })
}

// sweep drops the routes that nobody has asked for since the last sweep.
func (f *routeFinder) sweep() {
	maps.DeleteFunc(f.routes, func(_ routeKey, r *route) bool { return !r.wanted })
	for _, r := range f.routes {
		r.wanted = false
	}
	f.naming.Sweep()
	f.tracking.Sweep()
}
