package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/cli/smi"
	"github.com/ddptop/ddptop/internal/monitor"
)

// routed returns the arguments for cobra, with smi before those that are meant for nvidia-smi.
func routed(args []string) []string {
	if smi.Claims(args) {
		return append([]string{"smi"}, args[1:]...)
	}
	return args[1:]
}

func smiCommand() *cobra.Command {
	return &cobra.Command{
		Use: "smi [ARGS]", Short: "Stand in for nvidia-smi: its table, -L, -q, --query-*, dmon and more",
		Long:               "Stand in for the read-only part of nvidia-smi. ddptop smi --help lists what is covered.",
		DisableFlagParsing: true, // -lms is one flag, not three
		RunE: func(cmd *cobra.Command, args []string) error {
			command := smi.Command{Stdout: os.Stdout, Stderr: os.Stderr, Timeout: monitor.CallTimeout}
			return exitStatus(command.Run(cmd.Context(), args))
		},
	}
}
