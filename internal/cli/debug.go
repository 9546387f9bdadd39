package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// addDebug wraps the command's RunE. Without the flag, slog's default level drops all that ddptop logs.
func addDebug(cmd *cobra.Command) {
	path := cmd.Flags().String("debug", "", "append each reader's time and errors to this `file`")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *path == "" {
			return run(cmd, args)
		}
		// It is left open, since a reader that hangs may log until the process ends.
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return fmt.Errorf("--debug: %w", err)
		}
		slog.SetDefault(debugLogger(file))
		slog.Debug("start", "command", cmd.CommandPath(), "version", versionText(), "pid", os.Getpid())
		began := time.Now()
		err = run(cmd, args)
		slog.Debug("end", "took", time.Since(began), "error", err)
		return err
	}
}

func debugLogger(to io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(to, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: cleanAttr}))
}

// cleanAttr masks and cleans all text in one place, since the log is meant for a bug report. It leaves out
// what is empty, such as a nil error.
func cleanAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind != slog.KindString && kind != slog.KindAny {
		return attr
	}
	text := attr.Value.String()
	if attr.Value.Any() == nil || text == "" {
		return slog.Attr{}
	}
	return slog.String(attr.Key, sanitize.Line(text))
}
