package e2e

import (
	"os"
	"testing"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/e2e/testnode"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/ui"
)

// The real ddptop has no way to make it panic, so this test runs itself in a pane, with a view that does.
func TestAPanicRestoresTheTerminalBeforeItPrints(t *testing.T) {
	const variable = "DDPTOP_TEST_PANIC_IN"
	if place := os.Getenv(variable); place != "" {
		if err := ui.Run(t.Context(), panickingView(place)); err != nil {
			os.Exit(1)
		}
		return
	}
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	onlyThisTest := "-test.run=^" + t.Name() + "$"
	for place, trace := range map[string]string{
		"goroutine": "panic: boom", "two goroutines": "panic: boom", "command": "panic: boom", "Next": "panic: boom",
		"Update": "index out of range", "View": "index out of range",
	} {
		t.Run(place, func(t *testing.T) {
			node := testnode.New(t, 0)
			node.Binary = self
			node.Env = append(node.Env, variable+"="+place)
			term := node.Terminal(200, 200, onlyThisTest)
			term.Expect("No process")
			term.Press("s")
			if term.Wait() == 0 {
				t.Error("the exit status is 0")
			}
			term.Expect(trace, ".go:") // which would have gone with the alternate screen
			term.ExpectGone("No process")
		})
	}
}

// panickingView panics in one place once the save key is pressed.
func panickingView(place string) ui.Options {
	const noSuchSeverity = 99
	boom := func() { panic("boom") }
	pressed := make(chan struct{})
	save := func(*state.State) (string, error) {
		if place == "command" {
			boom()
		}
		close(pressed)
		return "", nil
	}
	next := func() ui.Update {
		<-pressed
		switch place {
		case "Update":
			return ui.Update{State: &state.State{Findings: []state.Finding{{Severity: noSuchSeverity}}}}
		case "View":
			return ui.Update{State: &state.State{Events: []state.Event{{Severity: noSuchSeverity}}}}
		case "Next":
			boom()
		case "goroutine":
			crash.Go(boom)
		case "two goroutines":
			crash.Go(boom)
			crash.Go(boom)
		}
		select {}
	}
	return ui.Options{First: &state.State{}, Next: next, Save: save}
}
