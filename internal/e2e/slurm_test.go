package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// slurm starts a real one-node cluster on loopback, and returns a way to run its commands and the variable
// that points them at it.
func slurm(t *testing.T) (command func(string, ...string) *exec.Cmd, conf string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("slurmd needs root")
	}
	dir := t.TempDir()
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	conf = "SLURM_CONF=" + write(t, filepath.Join(dir, "slurm.conf"), fmt.Sprintf(`ClusterName=test
SlurmctldHost=%[2]s(127.0.0.1)
SlurmctldPort=%[3]d
SlurmdPort=%[4]d
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=%[1]s/munge
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=gpu01 NodeHostname=%[2]s NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=ALL Default=YES
`, dir, host, freePort(t), freePort(t)), 0o644)
	command = func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(testnode.Need(t, name), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), conf)
		return cmd
	}
	key := filepath.Join(dir, "munge.key")
	output(t, command("mungekey", "--keyfile="+key))
	background(t, command("munged", "--foreground", "--force", "--key-file="+key, "--socket="+dir+"/munge",
		"--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/seed"))
	testnode.Eventually(t, func() error { return command("munge", "--no-input", "--socket="+dir+"/munge").Run() })
	background(t, command("slurmctld", "-D"))
	background(t, command("slurmd", "-D", "-N", "gpu01"))
	return command, conf
}

func TestRealSlurm(t *testing.T) {
	t.Parallel()
	command, conf := slurm(t)
	awaitState := func(want string, query ...string) {
		testnode.Eventually(t, func() error {
			if got, err := command(query[0], query[1:]...).Output(); err != nil || strings.TrimSpace(string(got)) != want {
				return fmt.Errorf("%v says %q (%w)", query, got, err)
			}
			return nil
		})
	}
	awaitState("idle", "sinfo", "-h", "-o%T")
	// The job's own step takes the node's only CPU, so ddptop's must overlap it.
	job := output(t, command("sbatch", "--parsable", "--array=0-1", "--wrap=srun sleep 1800"))
	t.Cleanup(func() {
		output(t, command("scancel", job))
		awaitState("", "squeue", "-h")
	})
	steps := []string{"squeue", "-h", "--steps", "--sort=i", "-o%j"}
	awaitState("sleep\nbatch", steps...)

	node, _ := healthyJob(t, 2)
	node.Env = append(node.Env, conf, "SLURM_NTASKS=64") // as inside another allocation
	doc := node.Look("--slurm", job+"_0")                // which runs under an id of its own
	expect(t, "the host", doc.Hosts[0].Name+" "+show(doc.Hosts[0].Error), "gpu01 null")
	expect(t, "ranks", len(doc.Jobs[0].Ranks), 2)
	awaitState("sleep\nbatch", steps...) // ddptop's step has gone with it

	if got := node.Run("--once", "--slurm=999"); got.Code != 2 || !strings.Contains(got.Stderr, "Invalid job id") {
		t.Errorf("an unknown job: %+v", got)
	}
}
