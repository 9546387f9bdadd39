package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"

	"github.com/ddptop/ddptop/internal/history"
)

// progress is a bar on stderr. It appears only on a terminal, and only once reading has taken a while.
type progress struct {
	totalBytes, doneBytes int64
	next                  time.Time
	drawn                 bool
}

func newProgress(files []history.File) *progress {
	p := &progress{next: time.Now().Add(time.Second)}
	for i := 0; i < len(files) && term.IsTerminal(os.Stderr.Fd()); i++ {
		p.totalBytes += files[i].Bytes
	}
	return p
}

func (p *progress) add(bytes int) {
	const width, period = 24, 200 * time.Millisecond
	if p.doneBytes += int64(bytes); p.totalBytes == 0 || time.Now().Before(p.next) {
		return
	}
	done := min(p.doneBytes, p.totalBytes) // a file may still be growing
	fmt.Fprintf(os.Stderr, "\rreading [%-*s] %d%%", width, strings.Repeat("#", int(done*width/p.totalBytes)), done*100/p.totalBytes)
	p.next, p.drawn = time.Now().Add(period), true
}

func (p *progress) finish() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
