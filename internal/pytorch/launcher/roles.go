package launcher

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// LoaderName is the process name that PyTorch gives a DataLoader's workers.
const LoaderName = "pt_data_worker"

// HelperRole recognises the processes that carry their rank's variables, and often its command line.
func HelperRole(p *sample.Program) state.Role {
	switch {
	case p.Name == LoaderName:
		return state.LoaderWorker
	case mentions(p, "_inductor/compile_worker", "_inductor.compile_worker", "_inductor/__autotune_main__"):
		return state.CompileWorker
	case mentions(p, "multiprocessing.resource_tracker", "multiprocessing.semaphore_tracker"):
		return state.Bookkeeper
	}
	return state.NoRole
}

// IsSpawned reports whether Python's multiprocessing started the process afresh, as mp.spawn does.
func IsSpawned(p *sample.Program) bool { return slices.Contains(p.Args, "--multiprocessing-fork") }

// IsPython reports whether the process runs, or looks to have retitled, a Python interpreter.
func IsPython(p *sample.Program) bool { return isInterpreter(titleOf(p)) || IsRetitled(p) }

// IsRetitled reports whether the process carries a title of the kind that vLLM, SGLang and Ray set.
func IsRetitled(p *sample.Program) bool { return strings.Contains(titleOf(p), "::") }

// Keeper is the name of the process that is a job's parent under ddptop run. It must not hold "ddptop": pkill
// ddptop would reach it too, and a signal that the keeper gets is taken to have reached the job.
const Keeper = "job-keeper"

// IsShell reports whether the process is a shell, interactive or running a script. ddptop run counts as one, since
// it too only starts a command and waits.
func IsShell(p *sample.Program) bool {
	shells := []string{"sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "ash"}
	program, rest := Invocation(p.Args)
	isRunner := program == Keeper || strings.HasPrefix(program, "ddptop") && len(rest) > 0 && rest[0] == "run"
	return isRunner || slices.Contains(shells, p.Name) || slices.Contains(shells, strings.TrimPrefix(program, "-"))
}

// IsReaper reports whether the process is one of those that adopt orphans.
func IsReaper(p *sample.Program) bool {
	reapers := []string{"systemd", "init", "tini", "dumb-init", "docker-init", "containerd-shim", "catatonit", "conmon", Keeper}
	return slices.Contains(reapers, p.Name)
}

// Reruns reports whether a child runs its parent's script afresh, as Lightning does: by its absolute path, with
// the same arguments and maybe more.
func Reruns(child, parent *sample.Program) bool {
	script, args := Invocation(child.Args)
	parentScript, parentArgs := Invocation(parent.Args)
	sameArgs := len(args) >= len(parentArgs) && slices.Equal(args[:len(parentArgs)], parentArgs)
	return IsPython(child) && !IsSpawned(child) && script == parentScript && sameArgs
}

// IsNotebook reports whether the process is a notebook's kernel or server.
func IsNotebook(p *sample.Program) bool {
	program, _ := Invocation(p.Args)
	return hasAnyPrefix(program, "ipykernel", "ipython", "jupyter", "colab_kernel", "marimo")
}

// IdlesByDesign reports whether the process is a notebook or an inference server.
func IdlesByDesign(p *sample.Program) bool {
	program, _ := Invocation(p.Args)
	isServer := hasAnyPrefix(strings.ToLower(program), "vllm", "sglang", "tritonserver", "ollama", "llama-server", "text-generation")
	return isServer || IsNotebook(p)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// monitors open a GPU's device files to read its figures, and never compute. Jupyter's server does so for its dashboards.
var monitors = []string{
	"ddptop", "nvidia-smi", "nvitop", "nvitop-exporter", "nvtop", "gpustat", "btop", "glances", "nv-hostengine", "dcgm-exporter",
	"wandb", "wandb-core", "wandb-service", "wandb-xpu", "gpu_stats", "nvidia_gpu_stats", "jupyter-lab", "jupyter-notebook",
}

// IsMonitor reports whether the process is known to watch GPUs.
func IsMonitor(p *sample.Program) bool {
	program, _ := Invocation(p.Args)
	program, _, _ = strings.Cut(program, "(") // wandb-service(2-41-s-3)
	return slices.Contains(monitors, program) || slices.Contains(monitors, p.Name)
}

var enginePart = regexp.MustCompile(`^(?:\w+::(?:EngineCore|Worker)|sglang::(?:scheduler|data_parallel_controller))(?:_|$)`)

// IsEnginePart reports whether the process is one that vLLM's or SGLang's server starts, and that is of no use without it.
func IsEnginePart(p *sample.Program) bool {
	return IsRetitled(p) && enginePart.MatchString(titleOf(p)) && !strings.HasPrefix(titleOf(p), "ray::")
}

func mentions(p *sample.Program, fragments ...string) bool {
	return slices.ContainsFunc(p.Args, func(arg string) bool {
		return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(arg, fragment) })
	})
}
