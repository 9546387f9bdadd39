package launcher

import (
	"slices"
	"strings"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

// PredictGPU returns the NVML index of the GPU that a rank is expected to choose. It is only good for
// breaking ties: code can change CUDA_VISIBLE_DEVICES after exec, and CUDA may count in another order.
func PredictGPU(vars sample.Vars, localRank int, gpus []sample.GPU) opt.Value[int] {
	visible := VisibleGPUs(vars, gpus)
	if len(visible) == 0 {
		return opt.Value[int]{}
	}
	return opt.Of(visible[localRank%len(visible)])
}

// VisibleGPUs returns the NVML indices behind cuda:0, cuda:1 and so on.
func VisibleGPUs(vars sample.Vars, gpus []sample.GPU) []int {
	all := make([]int, len(gpus))
	for i, g := range gpus {
		all[i] = g.Index
	}
	list, narrowed := vars["CUDA_VISIBLE_DEVICES"]
	// Slurm renumbers an allocation's GPUs from 0, and keeps the node's own numbers in these.
	for _, name := range []string{"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"} {
		allotted := parseDevices(vars[name], all, gpus)
		if len(allotted) > 0 && !narrowed {
			return allotted
		}
		if visible := parseDevices(list, allotted, gpus); len(visible) == strings.Count(list, ",")+1 {
			return visible
		}
	}
	if !narrowed {
		return all
	}
	return parseDevices(list, all, gpus)
}

// parseDevices follows CUDA: the list ends at its first bad entry, and a repeat voids it.
func parseDevices(list string, numbered []int, gpus []sample.GPU) []int {
	var indices []int
	byUUID := strings.HasPrefix(list, "GPU-") || strings.HasPrefix(list, "MIG-")
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		index := findByNumber(entry, numbered)
		if byUUID {
			index = findByUUID(entry, gpus)
		}
		found, ok := index.Get()
		if !ok {
			break
		}
		if slices.Contains(indices, found) {
			return nil
		}
		indices = append(indices, found)
	}
	return indices
}

// findByNumber reads an entry's leading digits, as strtoul does.
func findByNumber(entry string, numbered []int) opt.Value[int] {
	entry = strings.TrimPrefix(entry, "+")
	digits := strings.TrimSuffix(entry, strings.TrimLeft(entry, "0123456789"))
	if position, ok := count(digits).Get(); ok && position < len(numbered) {
		return opt.Of(numbered[position])
	}
	return opt.Value[int]{}
}

func findByUUID(prefix string, gpus []sample.GPU) opt.Value[int] {
	var found opt.Value[int]
	for _, g := range gpus {
		inSlice := slices.ContainsFunc(g.Instances, func(i sample.Instance) bool { return strings.HasPrefix(i.UUID, prefix) })
		if prefix != "" && (inSlice || strings.HasPrefix(g.UUID, prefix)) {
			if found.Known() {
				return opt.Value[int]{}
			}
			found = opt.Of(g.Index)
		}
	}
	return found
}
