package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/ddptop/ddptop/internal/cli/doctor"
	"github.com/ddptop/ddptop/internal/monitor"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Print what a bug report needs, and compare figures with the real nvidia-smi",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return doctor.Exam{Out: os.Stdout, Version: versionText(), UTF8: localeIsUTF8(), Timeout: monitor.CallTimeout}.Run(cmd.Context())
		},
	}
}
