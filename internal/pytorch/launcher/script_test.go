package launcher

import (
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestAScriptHasOneNameHoweverItIsTyped(t *testing.T) {
	for command, want := range map[string]string{
		"python train.py --lr 3":               "train.py",
		"/env/bin/python3 -u ./train.py":       "train.py",
		"python /home/demo/llm/train.py":       "train.py",
		"python /tmp/snapshot-17/train.py":     "train.py",
		"python sft/train.py":                  "sft/train.py",
		"python /home/demo/llm/./sft/train.py": "sft/train.py",
		"python -u -m pkg.mod --lr 3":          "pkg.mod",
		"./train --fast":                       "train",
		"python -c pass":                       "",
		"python":                               "",
		"python -m ipykernel_launcher -f k":    "",
		"":                                     "",
	} {
		if got := Script(&sample.Program{Args: strings.Fields(command), Folder: "/home/demo/llm"}); got != want {
			t.Errorf("%q runs %q, want %q", command, got, want)
		}
	}
}
