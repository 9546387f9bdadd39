package screen

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/ui/internal/draw"
)

// filter narrows the rows, and the findings with them. The zero filter keeps all.
type filter struct {
	// words must each be in the owner's name or the command, in either case.
	words   string
	onlyOwn bool
}

func (f filter) inForce() bool { return f.onlyOwn || strings.TrimSpace(f.words) != "" }

func (f filter) keeps(of owner, commands ...string) bool {
	if f.onlyOwn && !of.isViewer {
		return false
	}
	for word := range strings.FieldsSeq(strings.ToLower(f.words)) {
		hasWord := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
		if !hasWord(of.name) && !slices.ContainsFunc(commands, hasWord) {
			return false
		}
	}
	return true
}

func (sc *Scene) passesFilter(j *state.Job) bool {
	return !sc.filter.inForce() || sc.filter.keeps(sc.jobOwner(j), j.Title, j.Command)
}

// filterBadge shows the filter in force. It is empty if there is none.
func (sc *Scene) filterBadge() *draw.Line {
	const maxWordsWidth = 16
	l := new(draw.Line)
	if sc.filter.onlyOwn {
		l.Add(draw.Badge, " mine ").Space(1)
	}
	if words := strings.TrimSpace(sc.filter.words); words != "" {
		l.Join(draw.Text(draw.Badge, " /"+words).Cut(maxWordsWidth, sc.Ellipsis)).Add(draw.Badge, " ").Space(1)
	}
	return l
}

// noRowsLine stands where the table has no row.
func (sc *Scene) noRowsLine() *draw.Line {
	if sc.filter.inForce() {
		return draw.Indent(1).Join(sc.filterBadge()).Add(draw.Muted, "Nothing matches. "+keyBack.label+" shows all.")
	}
	return draw.Text(draw.Muted, " No process is using a GPU. Jobs appear here as they start.")
}

func filterBindings() []binding {
	return []binding{
		bind("/").explained("/", "filter by owner or command").offered(usual, "filter").
			does(func(*Session) Effect { return Effect{Open: filterPrompt{}} }),
		bind("m").explained("m", "show only your own processes, or all again").
			offeredIf(usual, "mine", func(sc *Scene) bool { return sc.shared && !sc.filter.onlyOwn }).
			changes(func(s *Session) { s.filter.onlyOwn = !s.filter.onlyOwn }),
	}
}

// filterPrompt takes the place of the key bar, and the rows follow each key. The textinput of bubbles would bring
// a clipboard library that searches the PATH whenever ddptop starts.
type filterPrompt struct{}

func (filterPrompt) bindings() []binding {
	return []binding{
		keyEnter.explained("Enter", "keep the filter").offered(first, "keep").does(closeScreen),
		keyBack.explained("Esc", "clear it").offered(first, "clear").does(func(s *Session) Effect {
			s.filter.words = ""
			return Effect{Close: true}
		}),
		bind("backspace", "ctrl+h").changes(func(s *Session) {
			_, last := utf8.DecodeLastRuneInString(s.filter.words)
			s.filter.words = s.filter.words[:len(s.filter.words)-last]
		}),
		bind("ctrl+u", "ctrl+w").explained("Ctrl-U", "start again").changes(func(s *Session) { s.filter.words = "" }),
		bind("up").does(selectBy(-1)),
		bind("down").does(selectBy(1)),
		bind("ctrl+c").does(quit),
		keySuspend,
	}
}

func (p filterPrompt) Update(s *Session, message tea.Msg) (Screen, Effect) {
	switch message := message.(type) {
	case tea.KeyPressMsg:
		if b, bound := bindingFor(message, p.bindings()); bound {
			return p, b.act(s)
		}
		s.filter.typeIn(message.Text)
	case tea.PasteMsg:
		s.filter.typeIn(message.Content)
	}
	return p, Effect{}
}

func (f *filter) typeIn(text string) {
	const maxBytes = 200
	for _, r := range text {
		if unicode.IsPrint(r) && len(f.words) < maxBytes {
			f.words += string(r)
		}
	}
}

func (p filterPrompt) Fit(*Scene) Screen { return p }

func (p filterPrompt) View(sc *Scene, below func() []string) []string {
	keys := new(draw.Line)
	for _, hint := range hintsOf(p, sc) {
		keys.Join(sc.spellHint(hint))
	}
	words := sc.filter.words
	hidden := humanize.Width(words) - (sc.width - len(" /_")) // the end stays in sight
	l := draw.Text(draw.Accent, " /").Add(draw.Strong, ansi.TruncateLeftWc(words, hidden, "")).Add(draw.Accent, "_")
	if words == "" {
		l.Add(draw.Muted, " owner or command")
	}
	if l.Width()+keys.Width() <= sc.width {
		l.PadTo(sc.width - keys.Width()).Join(keys)
	}
	lines := make([]string, sc.height)
	copy(lines, below())
	copy(lines[sc.height-1:], sc.Render([]*draw.Line{l}, sc.width))
	return lines
}
