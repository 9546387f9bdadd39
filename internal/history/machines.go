package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// machine is one of those that go by a name. Boots that follow each other are one machine, and boots that
// overlap in time are two.
type machine struct {
	// name has a number after it, from the second machine on.
	name    string
	bootID  string
	gpuUUID string // of its first card
	latest  time.Time
	writers writers
}

// machineOf returns the machine that a stream's next Sample is of.
func (p *Player) machineOf(from *stream) *machine {
	s := from.next
	m := from.machines[s.Host.Name]
	if m == nil || !m.isInBoot(s.Host.BootID) {
		m = p.findMachine(s)
		from.machines[s.Host.Name] = m
	}
	if s.Host.BootID != "" {
		m.bootID = s.Host.BootID
		m.gpuUUID = firstUUID(s)
		m.latest = s.Time
	}
	return m
}

// isInBoot is true where either boot is unknown, as in the Sample of a host that could not be read.
func (m *machine) isInBoot(bootID string) bool {
	return bootID == "" || m.bootID == "" || m.bootID == bootID
}

func firstUUID(s sample.Sample) string {
	if len(s.GPUs) == 0 {
		return ""
	}
	return s.GPUs[0].UUID
}

func (p *Player) findMachine(s sample.Sample) *machine {
	name := s.Host.Name
	namesakes := p.machines[name]
	mayHaveRebooted := func(m *machine) bool { return !s.Time.Before(m.latest) && !p.goesOn(name, m.bootID) }
	for _, fits := range []func(*machine) bool{
		func(m *machine) bool { return m.isInBoot(s.Host.BootID) },
		func(m *machine) bool { return m.gpuUUID == firstUUID(s) && mayHaveRebooted(m) },
		mayHaveRebooted,
	} {
		if at := slices.IndexFunc(namesakes, fits); at >= 0 {
			return namesakes[at]
		}
	}
	m := &machine{name: name, writers: writers{ended: map[sample.ProcessID]time.Time{}}}
	if len(namesakes) > 0 {
		m.name = fmt.Sprintf("%s (%d)", name, len(namesakes)+1)
	}
	p.machines[name] = append(namesakes, m)
	return m
}

// goesOn reports whether a Sample of a boot is yet to be played.
func (p *Player) goesOn(name, bootID string) bool {
	inFileNames := hostInName(name)
	return slices.ContainsFunc(p.queue, func(s *stream) bool {
		if s.hasNext {
			return s.next.Host.Name == name && s.next.Host.BootID == bootID
		}
		return s.files[0].host == inFileNames && p.firstBootOf(s) == bootID
	})
}

// firstBootOf looks into a stream whose time has not come. What cannot be read is told of when it does.
func (p *Player) firstBootOf(s *stream) string {
	if bootID, known := s.firstBoot.Get(); known {
		return bootID
	}
	content, err := p.Open(s.files[0])
	if err != nil {
		return ""
	}
	defer func() { _ = content.Close() }()
	first, _ := recording.NewDecoder(content).Next()
	s.firstBoot = opt.Of(first.Host.BootID)
	return first.Host.BootID
}
