package track

import (
	"slices"
	"strconv"

	"github.com/ddptop/ddptop/ddp/internal/group"
	"github.com/ddptop/ddptop/ddp/internal/threshold"
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

// limits says what cannot be seen on the host, and how to lift that. It names only what affects this look.
func (h *host) limits() []string {
	if h.layout.Grouping == nil {
		return nil
	}
	switch h.last.Origin {
	case sample.FromTable:
		return []string{"A table has no ranks: pids of one name are taken as one job where strays link them, " +
			"and skew between other pids is only a hint."}
	case sample.FromGPULog:
		return []string{"This log has no processes: GPUs that are busy together are taken as one job's ranks, " +
			"until their memory is released or the log has a long gap."}
	case sample.FromDriver, sample.FromSimulation, sample.FromTrainingLog:
	}
	var limits []string
	add := func(applies bool, limit string) {
		if applies {
			limits = append(limits, limit)
		}
	}
	host := h.last.Host
	unseen := h.layout.HasUnseenHolders()
	anyCard := func(test func(*card) bool) bool { return slices.ContainsFunc(h.cards, test) }
	heldByNoRow := anyCard(func(c *card) bool { return len(c.Rows) == 0 && c.UsedBytes.Or(0) >= threshold.UnlistedFloorBytes })

	if len(h.last.Blocked) > 0 {
		limits = append(limits, blockedLimit(h.last.Blocked))
	}
	add(host.InContainer && h.layout.PairsHostPIDs(),
		"The driver gives host pids here, so each rank's pid is a guess. Start the container with --pid=host.")
	add(host.InContainer && !host.HidesPIDs && unseen,
		"Some GPU processes are outside this container, or cannot be matched to it. Start it with --pid=host, or run on the host.")
	add(host.HidesPIDs && unseen,
		"/proc hides other users' processes (hidepid). Run as root to see their jobs.")
	add(h.layout.GuessesRanks(sample.VarsDenied),
		"Another user's variables cannot be read, so their ranks are numbered by start order, and their /dev/shm is unseen too. "+
			"Run as that user or as root.")
	add(h.layout.GuessesRanks(sample.VarsWiped),
		"setproctitle wiped some ranks' variables, so they are numbered by start order. Set SPT_NOENV=1 for the job.")
	add(anyCard(func(c *card) bool { return group.HasOnlyZeroRows(&c.GPU.GPU) }),
		"This driver gives 0 for every process in a container, so a GPU's only holder gets the card's figure. "+
			"Use --pid=host, or driver 565 or newer.")
	add(anyCard((*card).hasUnsizedRows),
		"The driver gives no memory per process, as under WSL2. Only each card's total is known.")
	add(host.InContainer && !host.OnWSL && heldByNoRow,
		"Some memory is held from outside this container. Start it with --pid=host, or run on the host.")
	add(host.OnWSL && heldByNoRow,
		"Some memory is held by no listed process. Under WSL2 that is likely Windows', which Task Manager shows.")
	add(h.last.SlowDriver,
		"The driver is slow, so figures come late. If persistence mode is off, turn it on as root: nvidia-smi -pm 1.")
	add(anyCard(func(c *card) bool { return c.Denied }),
		"There is no permission to open some GPUs, so their figures are unknown. They may be another job's; else check /dev/nvidia*.")
	add(anyCard(func(c *card) bool { return c.isRead() && c.RowsUnavailable }),
		"The driver lists no processes for some GPUs. Under MIG, that takes access to the instances.")
	add(anyCard(func(c *card) bool { return len(c.Instances) > 0 }),
		"MIG gives no utilisation, so stalls cannot be seen.")
	add(anyCard(func(c *card) bool { return c.isRead() && !c.TotalBytes.Known() && len(c.Instances) == 0 }),
		"The GPU shares the host's memory and has no total of its own, so there is no headroom or forecast.")
	return limits
}

// outputLimits names the viewer's own training whose output cannot be read, on the host of its lowest rank.
func (t *Tracker) outputLimits(h *host) []string {
	var names []string
	for _, j := range t.live {
		isOwn := j.UID == opt.Of(h.last.Host.ViewerUID) && j.lastLaunch.host == h
		if j.printing.unreadable && isOwn && len(j.present) > 0 && !j.IdlesByDesign && (!j.Lone || launcher.IsPython(j.Program)) {
			names = append(names, humanize.JobName(&j.Job))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"The output of " + nameJobs(names, "of your jobs") + " cannot be read, so steps and errors go unseen. Use ddptop run, tmux or a log file."}
}

// stackLimits has one line for all ranks that the kernel will not let ddptop read, and one for each other reason.
func (t *Tracker) stackLimits(h *host) []string {
	var refused, reasons []string
	namesByReason := map[string][]string{}
	for _, j := range t.live {
		unread, found := j.unreadStack(h)
		switch {
		case !found || j.IdlesByDesign:
		case unread.Refused:
			refused = append(refused, humanize.JobName(&j.Job))
		default:
			if namesByReason[unread.Reason] == nil {
				reasons = append(reasons, unread.Reason)
			}
			namesByReason[unread.Reason] = append(namesByReason[unread.Reason], humanize.JobName(&j.Job))
		}
	}
	var limits []string
	if len(refused) > 0 {
		asRoot := "sudo ddptop"
		if h.last.Host.InContainer && !h.last.Host.OnWSL {
			asRoot = "sudo in a container with the SYS_PTRACE capability"
		}
		limits = append(limits, "There is no permission to read the stacks of "+nameJobs(refused, "jobs")+
			", so no line is named. Start jobs with ddptop run, or use "+asRoot+".")
	}
	for _, reason := range reasons {
		limits = append(limits, "The stacks of "+nameJobs(namesByReason[reason], "jobs")+" cannot be read: "+reason+".")
	}
	return limits
}

// unreadStack is that of the job's first rank on the host whose stacks come from nowhere else either.
func (j *job) unreadStack(h *host) (sample.UnreadStack, bool) {
	for _, unread := range h.last.UnreadStacks {
		isIt := func(r *rank) bool {
			return r.host == h && r.Whereabouts == nil && r.Program != nil && r.Program.PID == unread.PID
		}
		if slices.ContainsFunc(j.present, isIt) {
			return unread, true
		}
	}
	return sample.UnreadStack{}, false
}

// nameJobs lists a few jobs, and counts more.
func nameJobs(names []string, counted string) string {
	const maxNamed = 3
	if len(names) > maxNamed {
		return strconv.Itoa(len(names)) + " " + counted
	}
	return humanize.List(names)
}

func blockedLimit(pids []int) string {
	const maxNamed = 4
	who := humanize.Numbered("pid", pids)
	if len(pids) > maxNamed {
		who = strconv.Itoa(len(pids)) + " pids"
	}
	return "/proc does not answer for " + who + ", so a command line or rank may be missing or guessed. " +
		"A process stuck on a file system does that: check the mounts."
}

func (c *card) isRead() bool { return c.Err == "" && !c.Denied }

func (c *card) hasUnsizedRows() bool {
	return !c.RowsUnavailable && slices.ContainsFunc(c.Rows, func(r sample.Row) bool { return !r.Bytes.Known() })
}
