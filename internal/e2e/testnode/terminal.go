package testnode

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Terminal is ddptop in a tmux pane, on a server of its own.
type Terminal struct {
	t       testing.TB
	socket  string
	env     []string
	process *os.Process
}

// paneScript runs ddptop between two readings of the terminal's modes, then keeps the pane open.
const paneScript = `trap : INT; before=$(stty -g)
sh -c 'echo $$ >"$0.pid"; exec "$@"' "$0" "$@"
code=$?; [ "$before" = "$(stty -g)" ] && modes=kept || modes=changed
echo "$code $modes" >"$0.exit"; exec cat`

// Terminal starts ddptop in a pane of the given size.
func (n *Node) Terminal(width, height int, args ...string) *Terminal {
	n.t.Helper()
	Need(n.t, "tmux")
	cmd := n.Command(args...)
	term := &Terminal{t: n.t, socket: n.newPath("tmux"), env: cmd.Env}
	term.tmux(append([]string{"new-session", "-d", "-c", n.Dir, "-x", strconv.Itoa(width), "-y", strconv.Itoa(height),
		"sh", "-c", paneScript, term.socket}, cmd.Args...)...)
	n.t.Cleanup(term.Close)
	Eventually(n.t, func() error {
		var pid int
		text, _ := os.ReadFile(term.socket + ".pid")
		_, err := fmt.Sscanf(string(text), "%d\n", &pid)
		if err == nil {
			term.process, err = os.FindProcess(pid)
		}
		return err
	})
	n.t.Cleanup(func() { _ = term.process.Kill() })
	return term
}

func (term *Terminal) command(args ...string) *exec.Cmd {
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	cmd.Env = term.env
	return cmd
}

func (term *Terminal) tmux(args ...string) string {
	term.t.Helper()
	return output(term.t, term.command(args...))
}

// Screen returns what the pane shows, without colour.
func (term *Terminal) Screen() string {
	term.t.Helper()
	return term.tmux("capture-pane", "-p")
}

// Expect waits until the screen shows all the words, in any case, and returns it.
func (term *Terminal) Expect(words ...any) string {
	term.t.Helper()
	return term.await(true, words)
}

// ExpectGone waits until the screen shows none of the words, and returns it.
func (term *Terminal) ExpectGone(words ...any) string {
	term.t.Helper()
	return term.await(false, words)
}

func (term *Terminal) await(shown bool, words []any) (screen string) {
	term.t.Helper()
	Eventually(term.t, func() error {
		screen = term.Screen()
		for _, word := range words {
			if strings.Contains(strings.ToLower(screen), strings.ToLower(fmt.Sprint(word))) != shown {
				return fmt.Errorf("want %q shown: %v, on:\n%s", fmt.Sprint(word), shown, screen)
			}
		}
		return nil
	})
	return screen
}

// Press types keys, by tmux's names for them: "q", "Enter", "C-c".
func (term *Terminal) Press(keys ...string) {
	term.t.Helper()
	term.tmux(append([]string{"send-keys"}, keys...)...)
}

// Resize changes the pane's size.
func (term *Terminal) Resize(width, height int) {
	term.t.Helper()
	term.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// Signal signals ddptop.
func (term *Terminal) Signal(signal syscall.Signal) {
	term.t.Helper()
	must(term.t, term.process.Signal(signal))
}

// Alive reports whether ddptop still runs.
func (term *Terminal) Alive() bool { return alive(term.process.Pid) }

// Close closes the pane under ddptop.
func (term *Terminal) Close() { _ = term.command("kill-server").Run() }

// Wait returns ddptop's exit status. It fails the test unless the terminal was left as it was found.
func (term *Terminal) Wait() (code int) {
	term.t.Helper()
	Eventually(term.t, func() error {
		var modes string
		text, _ := os.ReadFile(term.socket + ".exit")
		if _, err := fmt.Sscanf(string(text), "%d %s\n", &code, &modes); err != nil {
			return errors.New("ddptop is still running:\n" + term.Screen())
		}
		const restored = "kept alternate=0 cursor=1 mouse=0"
		left := modes + term.tmux("display-message", "-p", " alternate=#{alternate_on} cursor=#{cursor_flag} mouse=#{mouse_any_flag}")
		if strings.TrimSpace(left) != restored {
			return fmt.Errorf("ddptop left the terminal as %q, want %q", left, restored)
		}
		return nil
	})
	return code
}
