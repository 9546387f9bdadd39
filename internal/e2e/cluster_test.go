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

// cluster is a real Slurm on loopback, with the nodes gpu01 and gpu02. Each claims 64 CPUs, 16 GPUs of the type a100
// and 16 of the type v100, so that a test's jobs can all run at once. It uses no cgroups, and so hides no GPU from a
// step: SLURM_STEP_GPUS tells which it would see.
type cluster struct {
	t    *testing.T
	dir  string // where its commands and jobs run
	conf string // the variable that points a command at it
}

const slurmConf = `ClusterName=test
SlurmctldHost=%[2]s(127.0.0.1)
SlurmctldPort=%[3]d
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=%[1]s/munge
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s/%%n
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/%%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
GresTypes=gpu
NodeName=DEFAULT CPUs=64 Sockets=1 CoresPerSocket=64 ThreadsPerCore=1 RealMemory=64000 Gres=gpu:a100:16,gpu:v100:16
NodeName=gpu01 NodeHostname=%[2]s NodeAddr=127.0.0.1 Port=%[4]d
NodeName=gpu02 NodeHostname=%[2]s NodeAddr=127.0.0.1 Port=%[5]d
PartitionName=all Nodes=ALL Default=YES
`

// newCluster returns one whose nodes are idle. It ends with the test, after its jobs.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("slurmd needs root")
	}
	c := &cluster{t: t, dir: testnode.New(t, 0).Dir} // short enough for its sockets
	c.configure()
	key := filepath.Join(c.dir, "munge.key")
	output(t, c.command("mungekey", "--keyfile="+key))
	background(t, c.command("munged", "--foreground", "--force", "--key-file="+key, "--socket="+c.dir+"/munge",
		"--pid-file="+c.dir+"/munge.pid", "--seed-file="+c.dir+"/seed"))
	testnode.Eventually(t, func() error { return c.command("munge", "--no-input", "--socket="+c.dir+"/munge").Run() })
	background(t, c.command("slurmctld", "-D"))
	background(t, c.command("slurmd", "-D", "-N", "gpu01"))
	background(t, c.command("slurmd", "-D", "-N", "gpu02"))
	c.await("2 idle", "sinfo", "--noheader", "--format=%D %T")
	t.Cleanup(func() {
		output(t, c.command("scancel", "--partition=all"))
		c.await("", "squeue", "--noheader")
	})
	return c
}

func (c *cluster) configure() {
	t := c.t
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	settings := fmt.Sprintf(slurmConf, c.dir, host, freePort(t), freePort(t), freePort(t))
	c.conf = "SLURM_CONF=" + write(t, filepath.Join(c.dir, "slurm.conf"), settings, 0o644)
	for i := range 32 {
		if err := os.Symlink(os.DevNull, fmt.Sprint(c.dir, "/nvidia", i)); err != nil { // any device will do
			t.Fatal(err)
		}
	}
	devices := fmt.Sprintf("Name=gpu Type=a100 File=%[1]s/nvidia[0-15]\nName=gpu Type=v100 File=%[1]s/nvidia[16-31]\n", c.dir)
	write(t, filepath.Join(c.dir, "gres.conf"), devices, 0o644)
	// slurmd loads a cgroup plugin even if nothing uses it, and v2's would make a scope at once.
	write(t, filepath.Join(c.dir, "cgroup.conf"), "CgroupPlugin=cgroup/v1\n", 0o644)
}

// command prepares one of Slurm's, such as srun.
func (c *cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(testnode.Need(c.t, name), args...)
	cmd.Dir = c.dir
	cmd.Env = append(os.Environ(), c.conf)
	return cmd
}

// submit queues a shell script with these options of sbatch, and returns the job's id.
func (c *cluster) submit(options, script string) string {
	c.t.Helper()
	sbatch := c.command("sbatch", append([]string{"--parsable"}, strings.Fields(options)...)...)
	sbatch.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
	return output(c.t, sbatch)
}

// await repeats a command until it prints this.
func (c *cluster) await(want, name string, args ...string) {
	c.t.Helper()
	testnode.Eventually(c.t, func() error {
		got, err := c.command(name, args...).Output()
		if err != nil || strings.TrimSpace(string(got)) != want {
			return fmt.Errorf("%s %v says %q (%w), not %q", name, args, got, err, want)
		}
		return nil
	})
}
