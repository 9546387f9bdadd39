package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ddptop/ddptop/internal/model/list"
)

// refuseCommand is the root's check of its arguments, the first of which can only be a mistyped command.
func refuseCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := suggestion(args[0], root.Name()+" ", list.Map(root.Commands(), (*cobra.Command).Name))
	if hint == "" {
		hint = suggestion(args[0], root.Name()+" --", flagNames(root))
	}
	return withHint(fmt.Errorf("unknown command %q", args[0]), hint, root)
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if words := cmd.Flags().Args(); !cmd.HasParent() && len(words) > 0 { // the flag is likely that of the command meant
		return refuseCommand(cmd, words)
	}
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
		return withHint(err, suggestion(unknown.GetSpecifiedName(), "--", flagNames(cmd)), cmd)
	}
	return withHint(err, "", cmd)
}

func withHint(err error, hint string, cmd *cobra.Command) error {
	if hint == "" {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	}
	return fmt.Errorf("%w. %s", err, hint)
}

func flagNames(cmd *cobra.Command) []string {
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	return names
}

// suggestion asks whether the nearest of the names was meant, or is empty if none is near.
func suggestion(typed, prefix string, names []string) string {
	const maxEdits = 2
	var known cobra.Command // cobra measures likeness only among commands
	for _, name := range names {
		known.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	for edits := range min(maxEdits, (len(typed)+1)/2) + 1 {
		known.SuggestionsMinimumDistance = edits
		if near := known.SuggestionsFor(typed); len(near) > 0 && typed != "" {
			return "Did you mean " + prefix + near[0] + "?"
		}
	}
	return ""
}
