package history

import (
	"container/heap"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// Player merges recordings by time. Nothing counts twice, even where two writers recorded one host.
type Player struct {
	// Open returns a file's plain JSON lines.
	Open func(File) (io.ReadCloser, error)
	// Observe gets each look, and returns false to stop.
	Observe func(...sample.Sample) bool

	// BootID, if it is set, leaves out the Samples of any other boot, and so of any other machine.
	BootID string

	queue streams
	// machines are by the name that they were recorded under.
	machines map[string][]*machine
	look     []sample.Sample
	inLook   map[string]bool
	skipped  int
	notes    []string
}

// stream is one writer's files of one host, in order.
type stream struct {
	files   []File
	content io.Closer
	decoder *recording.Decoder
	next    sample.Sample
	due     time.Time // that of next, or of the file that is yet to be opened
	hasNext bool
	// machines has the one that its latest Sample of each name was of.
	machines map[string]*machine
	// firstBoot is the boot that it starts in, once that has been looked up.
	firstBoot opt.Value[string]
}

func (s *stream) ended() bool { return len(s.files) == 0 }

type streams []*stream

func (s streams) Len() int           { return len(s) }
func (s streams) Less(i, j int) bool { return s[i].due.Before(s[j].due) }
func (s streams) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (*streams) Push(any)            { panic("streams are only ever taken away") }
func (s *streams) Pop() any {
	*s = (*s)[:len(*s)-1]
	return nil
}

// Play reads the files, and returns notes on what it had to skip. A file is opened only when its time comes.
func (p *Player) Play(files []File) ([]string, error) {
	p.machines = map[string][]*machine{}
	p.inLook = map[string]bool{}
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b File) int { return a.start.Compare(b.start) })
	p.queue = nil
	byWriter := map[[2]string]*stream{}
	for _, file := range files {
		key := [2]string{file.host, file.writer}
		if byWriter[key] == nil {
			byWriter[key] = &stream{due: file.start, machines: map[string]*machine{}}
			p.queue = append(p.queue, byWriter[key])
		}
		byWriter[key].files = append(byWriter[key].files, file)
	}
	defer func() {
		for _, s := range p.queue {
			s.closeFile()
		}
	}()
	heap.Init(&p.queue)
	for len(p.queue) > 0 {
		s := p.queue[0]
		if s.hasNext {
			goOn := p.take(s)
			if !goOn {
				return p.notes, nil
			}
		}
		err := p.advance(s)
		switch {
		case err == nil:
			heap.Fix(&p.queue, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&p.queue)
		default:
			return nil, err
		}
	}
	p.Observe(p.look...)
	if p.skipped > 0 {
		p.notes = append(p.notes, humanize.Count(p.skipped, "damaged line")+" of the recording could not be read.")
	}
	return p.notes, nil
}

func (s *stream) closeFile() {
	if s.content != nil {
		_ = s.content.Close()
	}
	s.content, s.decoder = nil, nil
}

func (p *Player) advance(s *stream) error {
	for len(s.files) > 0 {
		err := p.read(s)
		if err == nil {
			return nil
		}
		if !errors.Is(err, io.EOF) {
			err = inFile(s.files[0].Path, err)
			if s.files[0].Named && !errors.Is(err, recording.ErrDamaged) {
				return err
			}
			p.notes = append(p.notes, "Not read to its end: "+err.Error()+".")
		}
		if s.decoder != nil {
			p.skipped += s.decoder.Skipped
		}
		s.closeFile()
		s.files = s.files[1:]
	}
	return io.EOF
}

func (p *Player) read(s *stream) (err error) {
	if s.decoder == nil {
		content, err := p.Open(s.files[0])
		if err != nil {
			return err
		}
		s.content = content
		s.decoder = recording.NewDecoder(content)
	}
	s.next, err = s.decoder.Next()
	s.due = s.next.Time
	s.hasNext = err == nil
	return err
}

// take adds a stream's next Sample to the look that is being gathered, unless another writer covers that time.
func (p *Player) take(s *stream) bool {
	if p.BootID != "" && s.next.Err == "" && s.next.Host.BootID != p.BootID {
		return true
	}
	m := p.machineOf(s)
	next, counts := m.writers.take(s, s.next)
	next.Host.Name = m.name
	if !counts {
		return true
	}
	if len(p.look) > 0 && (p.inLook[next.Host.Name] || next.Time.Sub(p.look[0].Time).Abs() >= time.Second) {
		goOn := p.Observe(p.look...)
		if !goOn {
			return false
		}
		p.look = nil
		clear(p.inLook)
	}
	p.look = append(p.look, next)
	p.inLook[next.Host.Name] = true
	return true
}
