package testnode

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
)

// Vars are environment variables.
type Vars map[string]any

// Proc describes an idle process, as /proc is to show it.
type Proc struct {
	Args     []string
	Name     string // the kernel's comm; python3 by default
	Env      Vars   // added to its parent's
	Children []*Proc

	OwnSession   bool
	UsesCUDA     bool // it holds /dev/nvidiactl, where there is one
	SurvivesTERM bool

	PID int // set by Start

	process *os.Process
	gotTERM atomic.Bool
}

// Python describes a process with this command line, which uses CUDA.
func Python(args ...string) *Proc {
	return &Proc{Args: append([]string{"/opt/conda/bin/python3"}, args...), UsesCUDA: true}
}

// Torchrun describes the tree that torchrun makes for a script and its arguments. Its children are the ranks.
func Torchrun(ranks int, script ...string) *Proc {
	agent := Python(append([]string{"/opt/conda/bin/torchrun", fmt.Sprint("--nproc_per_node=", ranks)}, script...)...)
	agent.Name = "pt_elastic"
	agent.UsesCUDA = false
	logs := "/logs/torchelastic_" + rand.Text()[:8]
	for r := range ranks {
		rank := Python(append([]string{"-u"}, script...)...)
		rank.OwnSession = true
		rank.Env = Vars{
			"RANK": r, "LOCAL_RANK": r, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "GROUP_RANK": 0, "GROUP_WORLD_SIZE": 1,
			"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500, "TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_RESTART_COUNT": 0,
			"TORCHELASTIC_ERROR_FILE": fmt.Sprintf("%s/none_0/attempt_0/%d/error.json", logs, r),
		}
		agent.Children = append(agent.Children, rank)
	}
	return agent
}

// WithLoaders gives a rank forked DataLoader workers.
func (p *Proc) WithLoaders(count int) *Proc {
	for range count {
		p.Children = append(p.Children, &Proc{Args: p.Args, Name: "pt_data_worker", UsesCUDA: p.UsesCUDA})
	}
	return p
}

// Tree returns the process and all below it, each parent before its children.
func (p *Proc) Tree() []*Proc {
	tree := []*Proc{p}
	for _, child := range p.Children {
		tree = append(tree, child.Tree()...)
	}
	return tree
}

// Alive reports whether the process runs. A zombie does not.
func (p *Proc) Alive() bool { return alive(p.PID) }

func alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "State:\tZ") && !strings.Contains(string(status), "State:\tX")
}

// GotTERM reports whether the process has been sent SIGTERM.
func (p *Proc) GotTERM() bool { return p.gotTERM.Load() }

// Signal signals the process, and never another that has its pid later.
func (p *Proc) Signal(signal syscall.Signal) error { return p.process.Signal(signal) }

// Start starts a tree of processes, fills in their pids and returns its root.
func (n *Node) Start(root *Proc) *Proc {
	n.t.Helper()
	return n.StartInShell(`exec "$@"`, root)
}

// StartInShell is Start through a script in which "$@" stands for the root, such as `"$@" 2>&1 | tee log`.
func (n *Node) StartInShell(script string, root *Proc) *Proc {
	t := n.t
	t.Helper()
	procs := root.Tree()
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	syscall.ForkLock.RUnlock()
	must(t, err)
	must(t, syscall.SetNonblock(pair[0], true))
	ours, theirs := os.NewFile(uintptr(pair[0]), "actors"), os.NewFile(uintptr(pair[1]), "test")
	shell := exec.Command("/bin/sh", "-c", script, "sh", actor(t), "--plan", n.writePlan(procs))
	shell.Dir = n.Dir
	shell.Env = []string{"PATH=" + os.Getenv("PATH")}
	shell.ExtraFiles = []*os.File{theirs}
	must(t, shell.Start())
	theirs.Close()
	crash.Go(func() { _ = shell.Wait() })
	t.Cleanup(func() {
		ours.Close()
		for _, p := range procs {
			if p.process != nil {
				_ = p.process.Kill() // a suspended one would not notice the socket
				_ = p.process.Release()
			}
		}
	})

	must(t, ours.SetReadDeadline(time.Now().Add(Timeout)))
	reports := bufio.NewScanner(ours)
	for ready := 0; ready < len(procs); {
		var index, pid int
		if !reports.Scan() {
			t.Fatalf("only %d of %d processes started: %v", ready, len(procs), reports.Err())
		}
		if reports.Text() == "ready" {
			ready++
			continue
		}
		_, err := fmt.Sscanf(reports.Text(), "pid %d %d", &index, &pid)
		must(t, err)
		procs[index].PID = pid
		procs[index].process, err = os.FindProcess(pid)
		must(t, err)
	}
	must(t, ours.SetReadDeadline(time.Time{}))
	crash.Go(func() {
		for reports.Scan() {
			for _, p := range procs {
				if reports.Text() == fmt.Sprint("term ", p.PID) {
					p.gotTERM.Store(true)
				}
			}
		}
	})
	return root
}

// writePlan writes the file that testdata/actor.c reads.
func (n *Node) writePlan(procs []*Proc) string {
	n.t.Helper()
	plan := []string{strconv.Itoa(len(procs))}
	bit := map[bool]string{false: "0", true: "1"}
	parents := map[*Proc]int{}
	inherited := map[*Proc]Vars{}
	for i, p := range procs {
		vars := Vars{"PATH": "/usr/bin"}
		maps.Copy(vars, inherited[p])
		maps.Copy(vars, p.Env)
		for _, child := range p.Children {
			parents[child] = i
			inherited[child] = vars
		}
		var env []string
		for name, value := range vars {
			env = append(env, fmt.Sprint(name, "=", value))
		}
		if p.SurvivesTERM {
			env = append(env, "ACTOR_SURVIVES_TERM=1")
		}
		program := filepath.Join(n.Dir, "programs", cmp.Or(p.Name, "python3")) // the kernel takes comm from the link
		must(n.t, os.MkdirAll(filepath.Dir(program), 0o755))
		if err := os.Symlink(actor(n.t), program); !os.IsExist(err) {
			must(n.t, err)
		}
		plan = append(plan, strconv.Itoa(parents[p]), bit[p.OwnSession], bit[p.UsesCUDA], program)
		for _, list := range [][]string{p.Args, env} {
			plan = append(plan, strconv.Itoa(len(list)))
			plan = append(plan, list...)
		}
	}
	path := n.newPath("plan")
	must(n.t, os.WriteFile(path, []byte(strings.Join(plan, "\x00")+"\x00"), 0o644))
	return path
}

// Print writes to a process's stderr, as if the process had.
func (n *Node) Print(p *Proc, text string) {
	n.t.Helper()
	stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", p.PID), os.O_WRONLY|os.O_APPEND, 0)
	must(n.t, err)
	defer stderr.Close()
	_, err = stderr.WriteString(text)
	must(n.t, err)
}

// Kill frees the processes' GPU memory, kills them, the last first, and waits until they are gone.
func (n *Node) Kill(procs ...*Proc) {
	n.t.Helper()
	n.end(syscall.SIGKILL, procs)
}

// Exit is Kill, but the processes exit by themselves, with a code of 0 or 1.
func (n *Node) Exit(code int, procs ...*Proc) {
	n.t.Helper()
	n.end([]syscall.Signal{syscall.SIGUSR2, syscall.SIGUSR1}[code], procs)
}

func (n *Node) end(signal syscall.Signal, procs []*Proc) {
	n.t.Helper()
	n.Release(procs...)
	for _, p := range slices.Backward(procs) {
		must(n.t, p.Signal(signal))
	}
	Eventually(n.t, func() error {
		if i := slices.IndexFunc(procs, (*Proc).Alive); i >= 0 {
			return fmt.Errorf("pid %d outlives signal %d", procs[i].PID, signal)
		}
		return nil
	})
}

// Release frees the processes' GPU memory, and publishes that.
func (n *Node) Release(procs ...*Proc) {
	n.t.Helper()
	n.Rows = slices.DeleteFunc(n.Rows, func(r Row) bool {
		return slices.ContainsFunc(procs, func(p *Proc) bool { return p.PID == r.PID })
	})
	n.Publish()
}

// Thread returns the id of one of a process's threads other than the first.
func (n *Node) Thread(p *Proc) int {
	n.t.Helper()
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.PID))
	must(n.t, err)
	for _, thread := range threads {
		if id, _ := strconv.Atoi(thread.Name()); id != p.PID {
			return id
		}
	}
	n.t.Fatalf("pid %d has one thread", p.PID)
	return 0
}

// Crowd starts so many processes that have nothing to do with any GPU.
func (n *Node) Crowd(count int) {
	n.t.Helper()
	n.Start(&Proc{Args: []string{"sleep", "--crowd", strconv.Itoa(count - 1)}, Name: "sleep"})
}
