package detect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const (
	useLessRAM = "use fewer loader workers or less prefetch, or ask for more memory."
	// A sentence quotes this much of an error or a command.
	maxQuotedErrorBytes   = 150
	maxQuotedCommandBytes = 40
	maxNamedNeighbours    = 3
)

// deathAdvice leads with what a small screen has room for, and ends with the whole message.
func deathAdvice(death *state.Death, leadUp state.LeadUp) []string {
	var advice []string
	switch death.Cause {
	case state.CUDAOOM:
		advice = oomAdvice(death, leadUp)
	case state.LikelyOOM:
		advice = append(oomAdvice(death, leadUp), "No output could be read to confirm this. Send it to a file, or start the job with ddptop run.")
	case state.HostOOM:
		advice = []string{"The host, or the job's share of it, had no RAM left: " + useLessRAM}
		if death.Likely {
			advice = []string{"A SIGKILL so near the limit is likely the kernel's (dmesg would say): " + useLessRAM}
		}
	case state.NCCLTimeout:
		advice = []string{timeoutAdvice(death)}
	case state.NodeFailure:
		advice = []string{"Slurm lost one of the job's nodes: resume from a checkpoint. With sbatch --requeue it restarts by itself."}
	case state.Signalled:
		advice = []string{signalAdvice(death)}
	case state.Exception:
		advice = exceptionAdvice(death)
	case state.Stopped, state.Finished, state.UnknownCause:
	}
	if death.Basis == state.PrintedOn && !death.ExitCode.Known() {
		advice = append(advice, "It printed more after this error, and no exit code was seen: check that it did not catch the error and finish.")
	}
	if death.Evidence != "" && !slices.Contains(advice, death.Evidence) {
		advice = append(advice, "Evidence: "+death.Evidence)
	}
	return advice
}

func oomAdvice(death *state.Death, leadUp state.LeadUp) []string {
	const (
		leak  = "Steady growth is likely a leak: look for tensors that are kept with their graph, and use .item() or .detach()."
		batch = "Likely a long sample or large batch, whose memory the allocator keeps: cap the length, or lower the batch size."
	)
	oom, _ := death.OOM.Get()
	asked := "It asked for " + humanize.Size(oom.RequestedBytes.Or(0))
	switch oom.Reason {
	case state.Fragmentation:
		unused := humanize.Size(oom.UnallocatedBytes.Or(0))
		return []string{fmt.Sprintf("%s while %s were reserved but unused. That is fragmentation: %s", asked, unused, expandableSegments)}
	case state.Others:
		return []string{fmt.Sprintf("%s while other processes held %s%s", asked, humanize.Size(oom.OthersBytes.Or(0)), neighbourAdvice(death.Neighbours))}
	case state.Demand:
		return []string{asked + demandAdvice(oom, leadUp)}
	}
	advice := []string{batch}
	if leadUp.Steady {
		advice = []string{leak, batch}
	}
	if death.Cause == state.LikelyOOM || death.OOM.Known() || strings.Contains(death.Evidence, "CUDA out of memory") {
		return append(advice, "If the error shows much memory reserved but unallocated, "+expandableSegments)
	}
	return append(advice, "The error is not from PyTorch's allocator, whose cache may have left too little: try torch.cuda.empty_cache() before that call.")
}

func demandAdvice(oom state.OOM, leadUp state.LeadUp) string {
	requested := oom.RequestedBytes.Or(0)
	if total := oom.TotalBytes.Or(0); requested > total {
		return fmt.Sprintf(", more than the card's %s: check the shapes there, and cap the length or the batch size.", humanize.Size(total))
	}
	figures := fmt.Sprintf(" with %s free and %s in tensors. ", humanize.Maybe(oom.FreeBytes, humanize.Size), humanize.Maybe(oom.AllocatedBytes, humanize.Size))
	if leadUp.Steady {
		return figures + "Steady growth is likely a leak: keep losses with .item() or .detach()."
	}
	return figures + "It needs more than fits: lower the batch size or length, or checkpoint activations."
}

func neighbourAdvice(neighbours []state.Neighbour) string {
	const freeTheCard = ". Free that GPU, or use another."
	if len(neighbours) == 0 {
		return freeTheCard
	}
	if !slices.ContainsFunc(neighbours, func(n state.Neighbour) bool { return !n.Rank.Known() }) {
		ranks := list.Map(neighbours, func(n state.Neighbour) int { return n.Rank.Or(0) })
		return ": its own " + humanize.Numbered("rank", ranks) + ". Call torch.cuda.set_device(local_rank) first, and load with map_location."
	}
	names := list.Map(neighbours[:min(len(neighbours), maxNamedNeighbours)], neighbourName)
	if more := len(neighbours) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return ": " + humanize.List(names) + freeTheCard
}

func neighbourName(n state.Neighbour) string {
	if rank, known := n.Rank.Get(); known {
		return fmt.Sprintf("its own rank %d", rank)
	}
	facts := list.Filter([]string{n.User, sanitize.Clip(n.Command, maxQuotedCommandBytes)}, func(fact string) bool { return fact != "" })
	if len(facts) == 0 {
		return fmt.Sprintf("pid %d", n.PID)
	}
	return fmt.Sprintf("pid %d (%s)", n.PID, strings.Join(facts, ", "))
}

func timeoutAdvice(death *state.Death) string {
	switch {
	case death.Absent:
		return fmt.Sprintf("Rank %d likely never joined the collective: it was stuck, saving or evaluating alone, or on another branch.", death.Rank.Or(0))
	case strings.Contains(death.Evidence, "watchdog got stuck") || strings.Contains(death.Evidence, "Heartbeat monitor"):
		return "NCCL's watchdog itself hung, likely in a CUDA call or on the GIL: look for ranks in different collectives, or a GPU fault."
	}
	return "A rank that timed out was waiting: look for one that was stuck, slow or in another collective."
}

func lostAWorker(death *state.Death) bool {
	return strings.Contains(death.Evidence, "DataLoader worker") || strings.Contains(death.Evidence, "encountered in worker")
}

func signalAdvice(death *state.Death) string {
	switch death.Signal {
	case "SIGKILL":
		return "Most often the kernel sends that when host RAM runs out (dmesg would say): " + useLessRAM
	case "SIGBUS":
		return "Most often /dev/shm is full: give the container more (--shm-size or --ipc=host), or use fewer loader workers."
	case "SIGHUP":
		return "Likely its terminal or SSH session closed. torchrun ends on that even under nohup: start it in tmux, or with setsid."
	case "SIGSEGV":
		if lostAWorker(death) {
			return "Native code crashed in the loader, likely a decoder on a bad file: run with num_workers=0 and PYTHONFAULTHANDLER=1."
		}
		return "Native code crashed, often an extension built for another PyTorch, CUDA or NCCL: PYTHONFAULTHANDLER=1 shows the line."
	case "SIGABRT":
		return "Native code gave up, often after a CUDA or NCCL error or a failed assertion: its last lines of output should say why."
	case "SIGILL":
		return "A library was likely built for a newer CPU than this host's: PYTHONFAULTHANDLER=1 shows which."
	case "SIGFPE":
		return "Native code likely divided by zero, as on an empty tensor: PYTHONFAULTHANDLER=1 shows the line."
	case "SIGPIPE":
		return "What read its output, such as tee or head, likely ended first."
	case "SIGUSR1", "SIGUSR2", "SIGXCPU":
		return "Schedulers send that before a time limit: handle it in the job, and save a checkpoint."
	}
	return "The job did not handle that signal: look for what sent it."
}

// exceptionAdvice leads with the error, since the summary only says that there was one.
func exceptionAdvice(death *state.Death) []string {
	switch {
	case death.Evidence == "":
		return []string{"No error was found in its output, or that could not be read. ddptop run reads it on any terminal."}
	case death.Basis == state.Reported:
		return []string{"The launcher gave up, and no error was found before that: look for a sys.exit(), or for a log of that rank's own."}
	case death.Basis == state.Aftermath:
		return []string{"Such an error most often follows from another process's end: look at the output of the job's other hosts, and at dmesg."}
	}
	advice := []string{sanitize.Clip(death.Evidence, maxQuotedErrorBytes)}
	if death.OnFullCard && (strings.Contains(death.Evidence, "CUDNN_") || strings.Contains(death.Evidence, "CUBLAS_")) {
		advice = append(advice, "Such an error on a full card is likely lack of memory: lower the batch size, or free the card of other processes.")
	}
	if strings.Contains(death.Evidence, "device-side assert") || strings.Contains(death.Evidence, "illegal memory access") {
		advice = append(advice, "CUDA reports such errors late, so the line may be a later one: CUDA_LAUNCH_BLOCKING=1 shows the right one.")
	}
	return advice
}
