package recording

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

// commands are each a process's name, and then its arguments.
var commands = []string{
	"python python -m accelerate.commands.accelerate_cli launch private.py",
	"accelerate /env/bin/python /env/bin/accelerate launch --num_processes 2 private.py",
	"accelerate /env/bin/python /env/bin/accelerate config",
	"pt_elastic python3 -m torch.distributed.run --nproc-per-node 4 --nnodes=2 --node_rank 1 private.py",
	"torchrun python /env/bin/torchrun --nproc_per_node=gpu --nnodes 1:4 private.py",
	"python python -u -m deepspeed.launcher.launch --world_info=private private.py",
	"mpirun mpirun -np 4 python private.py",
	"python python private.py --rank 1 --world-size 2 --group_name private",
	"python python private.py --local_rank=1 --pipeline-model-parallel-size 2",
	"python python -c private --multiprocessing-fork",
	"python python /private/torch/_inductor/compile_worker/__main__.py",
	"python python -c multiprocessing.resource_tracker",
	"python python -m ipykernel_launcher -f private.json",
	"run.sh /bin/bash ./run.sh private",
	"bash -bash",
	"VLLM::Worker_TP VLLM::Worker_TP1",
	"tmux tmux new -s private",
	"python python -m", "python python", "x",
}

func programOf(command string) *sample.Program {
	words := sanitize.Args(strings.Split(command, " "))
	return &sample.Program{Name: words[0], Args: words[1:]}
}

// traits spells out what grouping reads from a command line.
func traits(p *sample.Program) string {
	identities := launcher.Identify(p)
	for i := range identities {
		identities[i].JobKey = fmt.Sprint(identities[i].JobKey != "")
	}
	return fmt.Sprintf("%p %v", launcher.Starter(p), []any{
		identities, launcher.AgentLayout(p), launcher.HelperRole(p), launcher.IsPython(p), launcher.IsShell(p),
		launcher.IsSpawned(p), launcher.IsNotebook(p), launcher.IdlesByDesign(p), launcher.ShowsPipeline(p),
	})
}

func TestARedactedCommandGroupsAsItDid(t *testing.T) {
	for _, command := range commands {
		p := programOf(command)
		got := redacted(p)
		got.Args = sanitize.Args(got.Args) // as when it is read
		if traits(got) != traits(p) || strings.Contains(strings.Join(got.Args, " "), "private") {
			t.Errorf("%s became %q:\n%s\n%s", command, got.Args, traits(p), traits(got))
		}
	}
}

func TestRedactedRerunsAreNoForks(t *testing.T) {
	parent := redacted(programOf("python python train.py --lr 3"))
	rerun := redacted(programOf("python /env/bin/python /work/train.py --lr 3 hydra.run.dir=x"))
	other := redacted(programOf("python python eval.py --lr 3"))
	if !launcher.Reruns(rerun, parent) || slices.Equal(rerun.Args, parent.Args) || launcher.Reruns(other, parent) {
		t.Errorf("parent %q, rerun %q, other %q", parent.Args, rerun.Args, other.Args)
	}
}

func TestOnlyAShownProcessKeepsItsFolder(t *testing.T) {
	var s sample.Sample
	for _, command := range []string{"python python train.py", "bash -bash", "x"} {
		p := programOf(command)
		p.Folder = "/home/demo/gpt"
		s.Processes = append(s.Processes, sample.Process{Program: p})
	}
	for _, p := range new(Redactor).Redact(s, launcher.IsPython).Processes {
		if (p.Folder != "") != (p.Name == "python") {
			t.Errorf("%s has the folder %q", p.Name, p.Folder)
		}
	}
}

func FuzzRedactor(f *testing.F) {
	for _, command := range commands {
		f.Add(command)
	}
	hideAll := func(s sample.Sample) sample.Sample {
		return new(Redactor).Redact(s, func(*sample.Program) bool { return false })
	}
	f.Fuzz(func(t *testing.T, command string) {
		once := hideAll(sample.Sample{Processes: []sample.Process{{Program: programOf(command)}}})
		args := once.Processes[0].Args
		line := strings.Join(args, " ")
		if twice := hideAll(once).Processes[0].Args; !slices.Equal(args, twice) || sanitize.Clean(line) != line {
			t.Errorf("%q became %q, and then %q", command, args, twice)
		}
	})
}
