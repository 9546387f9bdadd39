package history

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// session is one writer's seconds of one boot of a host called ubuntu.
type session struct {
	boot     string
	from, to int
}

func recordSessions(t *testing.T, sessions []session) Folder {
	t.Helper()
	f := Folder(t.TempDir())
	for i, s := range sessions {
		n := newBusyNode("ubuntu")
		n.Host.BootID = s.boot
		for _, p := range n.Processes {
			p.StartTicks += uint64(s.boot[0]) // no two boots start a job at the same tick
		}
		w := newWriter(t, f, fmt.Sprintf("%08d", i))
		for at := s.from; at < s.to; at++ {
			w.add(n.at(at).Sample())
		}
		w.closeAll()
	}
	return f
}

func TestMachinesOfOneName(t *testing.T) {
	for name, c := range map[string]struct {
		sessions             []session
		hosts, jobs, samples int
	}{
		"at once":                 {[]session{{"a", 0, 30}, {"b", 10, 20}}, 2, 2, 40},
		"a reboot":                {[]session{{"a", 0, 10}, {"b", 100, 110}}, 1, 2, 20},
		"watched in turns":        {[]session{{"a", 0, 10}, {"b", 20, 30}, {"a", 40, 50}}, 2, 2, 30},
		"one of two reboots":      {[]session{{"a", 0, 60}, {"b", 5, 15}, {"c", 40, 50}}, 2, 3, 80},
		"two writers on each one": {[]session{{"a", 0, 20}, {"a", 5, 15}, {"b", 2, 22}, {"b", 5, 15}}, 2, 2, 40},
	} {
		s, samples, _ := play(t, recordSessions(t, c.sessions), Selection{})
		if len(s.Hosts) != c.hosts || len(s.Jobs) != c.jobs || samples != c.samples {
			t.Errorf("%s: %d hosts, %d jobs, %d samples", name, len(s.Hosts), len(s.Jobs), samples)
		}
	}
}

func TestEachMachineOfOneNameRestoresItsOwn(t *testing.T) {
	f := recordSessions(t, []session{{"a", 0, 30}, {"b", 10, 30}})
	for boot, want := range map[string]int{"a": 30, "b": 20} {
		n := newBusyNode("ubuntu")
		n.Host.BootID = boot
		var restored []sample.Sample
		f.Restore([]sample.Sample{n.at(31).Sample()}, func(look ...sample.Sample) { restored = append(restored, look...) })
		if len(restored) != want || slices.ContainsFunc(restored, func(s sample.Sample) bool { return s.Host != n.Host }) {
			t.Errorf("boot %s: %d samples", boot, len(restored))
		}
	}
}
