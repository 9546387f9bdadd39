// Command manual writes ddptop's man pages and shell completions into a folder, for the release.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/ddptop/ddptop/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FOLDER")
	}
	man := filepath.Join(os.Args[1], "man")
	completions := filepath.Join(os.Args[1], "completions")
	root := cli.Command()
	root.DisableAutoGenTag = true
	err := errors.Join(
		os.MkdirAll(man, 0o755),
		os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "ddptop", Manual: "ddptop manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "ddptop.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_ddptop")),
		root.GenFishCompletionFile(filepath.Join(completions, "ddptop.fish"), true),
	)
	if err != nil {
		log.Fatal(err)
	}
}
