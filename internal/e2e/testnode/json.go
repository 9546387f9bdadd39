package testnode

import (
	"bufio"
	"encoding/json"
	"slices"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/output/jsondoc"
)

// Doc is ddptop's JSON, decoded and as it was printed.
type Doc struct {
	jsondoc.Document
	Text string `json:"-"`
}

func (d Doc) String() string { return d.Text }

// Warnings returns the sorted kinds of the findings above info, each once.
func (d Doc) Warnings() []string {
	var kinds []string
	for _, f := range d.Findings {
		if f.Severity != "info" {
			kinds = append(kinds, f.Kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Finding returns the first finding of a kind, or an empty one.
func (d Doc) Finding(kind string) jsondoc.Finding {
	for _, f := range d.Findings {
		if f.Kind == kind {
			return f
		}
	}
	return jsondoc.Finding{}
}

func (n *Node) decode(text string) Doc {
	n.t.Helper()
	doc := Doc{Text: text}
	if err := json.Unmarshal([]byte(text), &doc); err != nil {
		n.t.Fatalf("%v in:\n%s", err, text)
	}
	return doc
}

// Look runs ddptop with the arguments and --json, and expects it to succeed.
func (n *Node) Look(args ...string) Doc {
	n.t.Helper()
	result := n.Run(append(slices.Clip(args), "--json")...)
	if result.Code != 0 {
		n.t.Fatalf("exit status %d: %s", result.Code, result.Stderr)
	}
	return n.decode(result.Stdout)
}

// Stream is a running ddptop that prints a look ten times a second.
type Stream struct {
	node  *Node
	lines chan string
}

// Follow starts ddptop with the arguments and --json -l, and returns once it has taken its first look.
func (n *Node) Follow(args ...string) *Stream {
	n.t.Helper()
	cmd := n.Command(append(slices.Clip(args), "--json", "-l", "0.1")...)
	stdout, err := cmd.StdoutPipe()
	must(n.t, err)
	must(n.t, cmd.Start())
	s := &Stream{n, make(chan string, 4096)}
	crash.Go(func() {
		defer close(s.lines)
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, 16<<20)
		for lines.Scan() {
			s.lines <- lines.Text()
		}
	})
	n.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	s.Until("a first look", func(Doc) bool { return true })
	return s
}

// Until returns the next look that passes the test.
func (s *Stream) Until(what string, test func(Doc) bool) Doc {
	t := s.node.t
	t.Helper()
	var last Doc
	deadline := time.After(Timeout)
	for {
		select {
		case line, open := <-s.lines:
			if !open {
				t.Fatalf("ddptop ended before %s; its last look:\n%s", what, last)
			}
			last = s.node.decode(line)
			if test(last) {
				return last
			}
		case <-deadline:
			t.Fatalf("never saw %s; the last look:\n%s", what, last)
		}
	}
}
