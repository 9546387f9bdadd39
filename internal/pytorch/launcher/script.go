package launcher

import (
	"path"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
)

// Script names what a process runs, however its path was typed: a module, a path within the working folder, or else
// a base name. It is empty for an interpreter or a notebook, which may run anything.
func Script(p *sample.Program) string {
	program, rest := Invocation(p.Args)
	if program == "" || isInterpreter(program) || strings.HasPrefix(program, "ipykernel") {
		return ""
	}
	typed := path.Clean(p.Args[len(p.Args)-len(rest)-1])
	typed = strings.TrimPrefix(typed, p.Folder+"/")
	if path.Base(typed) != program || path.IsAbs(typed) || strings.HasPrefix(typed, "../") || p.Folder == "" {
		return program
	}
	return typed
}
