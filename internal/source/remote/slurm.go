package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// oldestSlurm is the first whose --overlap shares GPUs.
const oldestSlurm = "22.05"

var slurmJobID = regexp.MustCompile(`^\d+([_+]\d+)?$`)

// Slurm returns a running job's nodes, and a Transport that starts one step on each inside its allocation.
func Slurm(ctx context.Context, job string) ([]string, Transport, error) {
	if !slurmJobID.MatchString(job) {
		return nil, nil, fmt.Errorf("%q is no Slurm job id", job)
	}
	description, err := describeJob(ctx, job)
	if err != nil {
		return nil, nil, err
	}
	names, shares, err := sharesOf(description)
	if err != nil {
		return nil, nil, fmt.Errorf("job %s: %w", job, err)
	}
	return names, func(ctx context.Context, host string, program []string) *exec.Cmd {
		step := []string{"--overlap", "--nodes=1", "--ntasks=1", "--nodelist=" + host, "--job-name=ddptop", "--mpi=none", "--quiet"}
		cmd := detached(ctx, "srun", slices.Concat(shares[host].flags, step, program)...)
		cmd.Env = withoutSlurmSettings()
		return cmd
	}, nil
}

// describeJob asks scontrol, since squeue does not tell what a job holds on each node.
func describeJob(ctx context.Context, job string) (string, error) {
	const timeout = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	query := detached(ctx, "scontrol", "--details", "show", "job", job)
	query.Env = withoutSlurmSettings()
	said, err := query.Output()
	var failed *exec.ExitError
	if errors.As(err, &failed) {
		// "Job 812_9 not found" comes on stdout.
		err = errors.New(cmp.Or(lastLine(failed.Stderr), lastLine(said), err.Error()))
	}
	if err != nil {
		return "", fmt.Errorf("asking scontrol for job %s: %w", job, cmp.Or(ctx.Err(), err))
	}
	return string(said), nil
}

// isRefusedSrunFlag knows the line with which srun ends such a complaint.
func isRefusedSrunFlag(lastWords string) bool { return strings.Contains(lastWords, `"srun --help"`) }

// withoutSlurmSettings drops what an enclosing allocation exported, which Slurm's commands would take as options.
func withoutSlurmSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		reaches := slices.Contains([]string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS", "SLURM_SACK_SOCKET"}, name)
		return !reaches && (strings.HasPrefix(name, "SLURM_") || strings.HasPrefix(name, "SRUN_") || strings.HasPrefix(name, "SCONTROL_"))
	})
}
