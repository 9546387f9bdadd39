package proc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// FuzzProgram fills the files whose content a process chooses for itself.
func FuzzProgram(f *testing.F) {
	f.Add("python", "python\x00-m\x00accelerate.commands.accelerate_cli\x00launch\x00", "RANK=1\x00NCCL_X=\x1b[2J\x00")
	f.Add("a) Z (\n", "\x00\x00 \x00", "\x00")
	f.Add("\xff", " ", "NCCL_\x9b=\xff\x00=\x00RANK")
	f.Add("", strings.Repeat("--token\x00訓", 600), "NCCL_X="+strings.Repeat("訓", 1000))
	f.Fuzz(func(t *testing.T, name, cmdline, environ string) {
		root, fs := fixture(t, entry{PID: 7, Name: name})
		for file, content := range map[string]string{"cmdline": cmdline, "environ": environ} {
			if err := os.WriteFile(filepath.Join(root.Root, "proc", "7", file), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		stat, err := fs.Stat(7)
		if err != nil {
			return // a name longer than the kernel allows
		}
		p, _ := fs.Program(stat)
		texts := append([]string{p.Name}, p.Args...)
		for variable, value := range p.Vars {
			texts = append(texts, variable, value)
		}
		if all := strings.Join(texts, " "); sanitize.Clean(all) != all || len(p.Args) > maxArgs {
			t.Errorf("got %q", texts)
		}
	})
}
