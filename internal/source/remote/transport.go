// Package remote watches other nodes through ssh or srun. The remote end is `ddptop record -o -`, so there is
// no daemon and no open port.
package remote

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Transport makes the command that runs a program on a host.
type Transport func(ctx context.Context, host string, program []string) *exec.Cmd

// sshOptions override what a config sets for logging in by hand.
var sshOptions = []string{
	"IgnoreUnknown=*", // an older ssh lacks some of these. A narrower list would replace the config's own
	"BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3",
	"RemoteCommand=none", "SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no",
	"ClearAllForwardings=yes", "ForwardX11=no", "PermitLocalCommand=no",
	"ControlMaster=no", // it may use a shared connection, but logins that shared its own would end with it
}

// SSH uses the system's ssh, so that the user's config, jump hosts and agent apply.
func SSH(ctx context.Context, host string, program []string) *exec.Cmd {
	quoted := make([]string, len(program))
	for i, arg := range program {
		quoted[i] = shellQuote(arg)
	}
	args := []string{"-T"}
	for _, option := range sshOptions {
		args = append(args, "-o", option)
	}
	args = append(args, "--", host, strings.Join(quoted, " "))
	cmd := detached(ctx, "ssh", args...)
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
