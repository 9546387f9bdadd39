package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
)

// progressBar is drawn on stderr. It appears only on a terminal, and only once reading has taken a while.
type progressBar struct {
	onTerminal bool
	nextDraw   time.Time
	drawn      bool
}

func newProgressBar() *progressBar {
	return &progressBar{onTerminal: term.IsTerminal(os.Stderr.Fd()), nextDraw: time.Now().Add(time.Second)}
}

func (p *progressBar) update(doneBytes, totalBytes int64) {
	const (
		width  = 24
		period = 200 * time.Millisecond
	)
	if !p.onTerminal || totalBytes == 0 || time.Now().Before(p.nextDraw) {
		return
	}
	doneBytes = min(doneBytes, totalBytes)
	filled := strings.Repeat("#", int(doneBytes*width/totalBytes))
	fmt.Fprintf(os.Stderr, "\rreading [%-*s] %d%%", width, filled, doneBytes*100/totalBytes)
	p.nextDraw = time.Now().Add(period)
	p.drawn = true
}

func (p *progressBar) erase() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
