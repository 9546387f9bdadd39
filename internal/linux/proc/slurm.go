package proc

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ddptop/ddptop/internal/linux/tool"
)

// slurmstepd gives each task pipes, and sends what they carry to srun, which may be on another host.

// slurmStep is all that the search for a task's output depends on.
type slurmStep struct {
	uid       int
	job, port string // the port is the one that its srun listens on
	// interactive marks a step that prints to its srun alone, whatever files its job has.
	interactive bool
}

// slurmOutput is who prints a step's output on this host, or else the paths that the controller gives.
type slurmOutput struct {
	printer int
	paths   map[Stream]string
}

// slurmSearches lets the tasks of a step share one search, which reads the process table or asks the controller.
type slurmSearches struct {
	lock   sync.Mutex
	since  time.Time
	recent map[slurmStep]func() slurmOutput
}

func (s *slurmSearches) once(step slurmStep, search func() slurmOutput) slurmOutput {
	const freshFor = 5 * time.Second
	s.lock.Lock()
	if time.Since(s.since) > freshFor {
		s.since = time.Now()
		s.recent = map[slurmStep]func() slurmOutput{}
	}
	if s.recent[step] == nil {
		s.recent[step] = sync.OnceValue(search)
	}
	result := s.recent[step]
	s.lock.Unlock()
	return result()
}

func (f *FS) slurmOutlet(task int, stream Stream, relaysLeft int) Outlet {
	vars := f.environ(task)
	owner, ownerErr := f.credentials(task)
	step := slurmStep{owner.uid, vars["SLURM_JOB_ID"], vars["SLURM_SRUN_COMM_PORT"], vars["SLURM_PTY_PORT"] != ""}
	if _, err := strconv.ParseUint(step.job, 10, 32); err != nil || ownerErr != nil {
		return Outlet{}
	}
	output := f.slurm.once(step, func() slurmOutput {
		if printer, found := f.findPrinter(step); found || step.interactive {
			return slurmOutput{printer: printer}
		}
		const timeout = 5 * time.Second
		shown, _ := tool.Output(timeout, "scontrol", "show", "job", step.job)
		return slurmOutput{paths: outputPaths(shown, step.job)}
	})
	if output.printer != 0 {
		if outlet := f.fileOutlet(output.printer, f.srunFiles(output.printer, stream)...); outlet.File != nil {
			return outlet
		}
		return f.follow(output.printer, stream, relaysLeft)
	}
	file, err := f.OpenNamed(task, output.paths[stream])
	if err != nil {
		return Outlet{}
	}
	return OutletOf(file)
}

// findPrinter returns the step's own srun, or else the job's batch script, or else its only srun.
func (f *FS) findPrinter(step slurmStep) (pid int, found bool) {
	var sruns, scripts []int
	for _, pid := range f.PIDs() {
		name := f.stat(pid).Name
		if name != "srun" && name != "slurm_script" {
			continue
		}
		owner, err := f.credentials(pid)
		job := f.environ(pid)["SLURM_JOB_ID"] // an srun that made the allocation itself has none
		switch {
		case err != nil || owner.uid != step.uid || job != step.job && job != "":
		case name == "srun" && f.listensOn(pid, step.port):
			return pid, true
		case job == "" || step.interactive:
		case name == "srun":
			sruns = append(sruns, pid)
		default:
			scripts = append(scripts, pid)
		}
	}
	switch {
	case len(scripts) > 0:
		return scripts[0], true
	case len(sruns) == 1:
		return sruns[0], true
	}
	return 0, false
}

func (f *FS) listensOn(pid int, port string) bool {
	if port == "" {
		return false
	}
	sockets, _ := f.proc.NetTCP()   //nolint:staticcheck // netlink is faster, but this is read once a step
	sockets6, _ := f.proc.NetTCP6() //nolint:staticcheck // as above
	var links []string
	for _, socket := range slices.Concat(sockets, sockets6) {
		if strconv.FormatUint(socket.LocalPort, 10) == port {
			links = append(links, fmt.Sprintf("socket:[%d]", socket.Inode))
		}
	}
	return len(f.descriptors(pid, func(target string) bool { return slices.Contains(links, target) })) > 0
}

// These give a file's name up to its first placeholder, such as %j.
var (
	outputOption = regexp.MustCompile(`\x00(?:-o|--output)[=\x00]?([^\x00%]+)`)
	errorOption  = regexp.MustCompile(`\x00(?:-e|--error[=\x00])\x00?([^\x00%]+)`)
)

// srunFiles returns the descriptors of the file that srun's own options name for a stream.
func (f *FS) srunFiles(srun int, stream Stream) []string {
	command, _ := readFile(f.path(srun, "cmdline"))
	option := errorOption.FindSubmatch(command)
	if option == nil || stream == Stdout {
		option = outputOption.FindSubmatch(command)
	}
	if option == nil {
		return nil
	}
	_, name := filepath.Split(string(option[1]))
	return f.descriptors(srun, func(target string) bool { return name != "" && strings.HasPrefix(filepath.Base(target), name) })
}

// outputPaths reads `scontrol show job`, which for the id of an array lists all its jobs.
func outputPaths(shown, job string) map[Stream]string {
	paths := map[Stream]string{}
	isOwn := true
	for line := range strings.Lines(shown) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		switch {
		case name == "JobId":
			isOwn = strings.HasPrefix(value+" ", job+" ")
		case name == "StdOut" && isOwn:
			paths[Stdout] = value
		case name == "StdErr" && isOwn:
			paths[Stderr] = value
		}
	}
	if paths[Stderr] == "" {
		paths[Stderr] = paths[Stdout]
	}
	return paths
}
