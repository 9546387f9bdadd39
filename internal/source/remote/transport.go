// Package remote watches other nodes through ssh or srun. The remote end is `ddptop record -o -`, so there is
// no daemon and no open port.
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
	"syscall"
	"time"
)

// Transport makes the command that runs a program on a host.
type Transport func(ctx context.Context, host string, program []string) *exec.Cmd

// SSH uses the system's ssh, so that the user's config, jump hosts and agent apply.
func SSH(ctx context.Context, host string, program []string) *exec.Cmd {
	quoted := make([]string, len(program))
	for i, arg := range program {
		quoted[i] = shellQuote(arg)
	}
	cmd := detached(ctx, "ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10",
		"-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=3", "--", host, strings.Join(quoted, " "))
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	return cmd
}

// shellQuote suits every common login shell.
func shellQuote(arg string) string { return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'" }

// detached has no terminal to prompt on. BatchMode alone would not do, since a jump host does not inherit it.
func detached(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// TERM, since srun must get to cancel its step. The whole group, since ssh may have started a ProxyCommand.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	return cmd
}

var slurmJobID = regexp.MustCompile(`^\d+([_+]\d+)?$`)

// Slurm returns a running job's nodes, and a Transport that starts one step on each inside its allocation.
func Slurm(ctx context.Context, job string) ([]string, Transport, error) {
	if !slurmJobID.MatchString(job) {
		return nil, nil, fmt.Errorf("%q is no Slurm job id", job)
	}
	nodes, err := askSqueue(ctx, job, "%N")
	if err == nil && strings.Contains(job, "_") { // srun takes an array's task only by the id that is its own
		job, err = askSqueue(ctx, job, "%A")
	}
	if err != nil {
		return nil, nil, err
	}
	names, err := Expand(nodes)
	return names, func(ctx context.Context, host string, program []string) *exec.Cmd {
		step := []string{
			"--jobid=" + job, "--overlap", "--nodes=1", "--ntasks=1", "--nodelist=" + host, "--job-name=ddptop", "--mpi=none", "--quiet",
		}
		cmd := detached(ctx, "srun", append(step, program...)...)
		cmd.Env = withoutSlurmSettings()
		return cmd
	}, err
}

// askSqueue returns one field of one job.
func askSqueue(ctx context.Context, job, field string) (string, error) {
	const timeout = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	query := detached(ctx, "squeue", "--noheader", "--jobs="+job, "--format="+field)
	query.Env = withoutSlurmSettings()
	said, err := query.Output()
	var failed *exec.ExitError
	if errors.As(err, &failed) && len(failed.Stderr) > 0 {
		err = errors.New(lastLine(failed.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf("asking squeue for job %s: %w", job, cmp.Or(ctx.Err(), err))
	}
	list := strings.Fields(string(said))
	if len(list) != 1 || strings.Contains(list[0], "@") {
		return "", fmt.Errorf("job %s is not one running job; of an array, name one task, as in 812_0", job)
	}
	return list[0], nil
}

// withoutSlurmSettings drops what an enclosing allocation exported, which Slurm's commands would take as options.
func withoutSlurmSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		reaches := slices.Contains([]string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS", "SLURM_SACK_SOCKET"}, name)
		return !reaches && (strings.HasPrefix(name, "SLURM_") || strings.HasPrefix(name, "SRUN_") || strings.HasPrefix(name, "SQUEUE_"))
	})
}

const exitNotFound = 127

// findAndRun takes this binary's own path, which a shared home makes the likeliest, and then ddptop's arguments.
const findAndRun = `own=$1; shift; for c in "$own" "$(command -v ddptop)" "$HOME/.local/bin/ddptop" "$HOME/go/bin/ddptop"; ` +
	`do if [ -f "$c" ] && [ -x "$c" ]; then exec "$c" "$@"; fi; done; exit 127`

// remoteProgram is what runs on each host. The user's own command, if any, stands for the word ddptop.
func remoteProgram(ownPath, command string, interval time.Duration) []string {
	stream := []string{"record", "-o", "-", "--until-stdin-closes", "--user", "all", "--interval", interval.String()}
	if command != "" {
		return append([]string{"sh", "-c", command + ` "$@"`, "sh"}, stream...)
	}
	return append([]string{"sh", "-c", findAndRun, "sh", ownPath}, stream...)
}

func lastLine(output []byte) string {
	text := strings.TrimSpace(string(output))
	return strings.TrimSpace(text[strings.LastIndex(text, "\n")+1:])
}
