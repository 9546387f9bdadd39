// Command ddptop shows PyTorch DDP jobs on NVIDIA GPUs: each rank's memory over time, skew and strays.
package main

import (
	"os"

	"github.com/ddptop/ddptop/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args)) }
