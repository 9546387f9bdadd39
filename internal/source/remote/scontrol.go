package remote

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// share is what a job holds on one node.
type share struct {
	gpus int
	// flags make srun join the job and take all those GPUs. A step that names none copies the job's request, which
	// may be for one task, or for all nodes together.
	flags []string
}

// scontrol gives a record for each task or component. These are the lines of one that matter:
//
//	JobId=4 HetJobId=3 HetJobOffset=1 JobName=train
//	   JobState=RUNNING Reason=None Dependency=(null)
//	     Nodes=gpu[01-02] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:2(IDX:0,3),nic(CNT:1)
//	   TresPerJob=gres:gpu:a100:4
//
// Later releases spell the last as gres/gpu:a100:4 or gres/gpu:a100=4.
var (
	recordStart = regexp.MustCompile(`(?m)^JobId=`)
	recordHead  = regexp.MustCompile(`^(\d+) (?:(ArrayJobId=\d+)|HetJobId=(\d+) HetJobOffset=(\d+))?`)
	stateLine   = regexp.MustCompile(`(?m)^ +JobState=(\w+)`)
	nodesLine   = regexp.MustCompile(`(?m)^ +Nodes=([^\s@]+) CPU_IDs=\S* Mem=\S*(?: GRES=(\S*))?`)
	// GPUs with no device files have their count in the brackets.
	heldGPUs     = regexp.MustCompile(`(?:^|,)gpu(?::([^:(,]+))??(?::(\d+)\(IDX|\(CNT:(\d+))`)
	requestField = regexp.MustCompile(`\sTresPer(?:Job|Node|Socket|Task)=\S+`)
	totalRequest = regexp.MustCompile(`\sTresPerJob=(?:gres[:/])?gpu(?::[^:=,\s]+)?[:=](\d+)\s`)
)

// sharesOf reads scontrol's description of a job, and returns its nodes in order.
func sharesOf(description string) ([]string, map[string]share, error) {
	shares := map[string]share{}
	state := "unknown"
	for _, record := range recordStart.Split(description, -1) {
		head := recordHead.FindStringSubmatch(record)
		status := stateLine.FindStringSubmatch(record)
		if head == nil || status == nil {
			continue
		}
		state = strings.ToLower(status[1])
		if !slices.Contains([]string{"running", "configuring", "suspended"}, state) {
			continue
		}
		isTask := head[2] != ""
		if isTask && len(shares) > 0 {
			return nil, nil, errors.New("several tasks of this array are running: name one, as in 812_0")
		}
		jobFlags := []string{"--jobid=" + head[1]} // an array's task goes by an id of its own
		if leader, offset := head[3], head[4]; leader != "" {
			jobFlags = []string{"--jobid=" + leader, "--het-group=" + offset}
		}
		if err := addShares(shares, jobFlags, record); err != nil {
			return nil, nil, err
		}
	}
	if len(shares) == 0 {
		return nil, nil, fmt.Errorf("it has no nodes to watch: its state is %s", state)
	}
	return slices.SortedFunc(maps.Keys(shares), byLengthThenName), shares, nil
}

// byLengthThenName puts gpu9 before gpu10.
func byLengthThenName(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func addShares(shares map[string]share, jobFlags []string, record string) error {
	request := strings.Join(requestField.FindAllString(record, -1), " ") + " "
	for _, line := range nodesLine.FindAllStringSubmatch(record, -1) {
		nodes, err := Expand(line[1])
		if err != nil {
			return err
		}
		held := countGPUs(line[2])
		next := share{gpus: held.total(), flags: jobFlags}
		if next.gpus > 0 {
			next.flags = slices.Concat(jobFlags, []string{gpuFlag(held, request)})
		}
		for _, node := range nodes {
			other, isKnown := shares[node]
			if !isKnown || next.gpus > other.gpus { // a step can be in only one component
				shares[node] = next
			}
		}
	}
	return nil
}

// gpuFlag steers round what Slurm 22.05 refuses of a step: --gres where the job's nodes hold unlike numbers, a type
// that the job did not name, no type where it named several, and more --gpus than the job's own.
func gpuFlag(held gpuCounts, request string) string {
	if match := totalRequest.FindStringSubmatch(request); match != nil {
		asked, _ := strconv.Atoi(match[1])
		if held.total() > asked { // --exclusive gave it the whole node, and counts as naming each type
			return "--gres=gpu:" + strings.Join(held.list(), ",gpu:")
		}
	}
	for kind := range held {
		named := regexp.MustCompile(`\bgpu:` + regexp.QuoteMeta(kind) + `[:=, ]`)
		if !named.MatchString(request) {
			return "--gpus=" + strconv.Itoa(held.total())
		}
	}
	return "--gpus=" + strings.Join(held.list(), ",")
}

// gpuCounts goes by type, which may be empty.
type gpuCounts map[string]int

func countGPUs(resources string) gpuCounts {
	counts := gpuCounts{}
	for _, match := range heldGPUs.FindAllStringSubmatch(resources, -1) {
		count, _ := strconv.Atoi(cmp.Or(match[2], match[3]))
		if count > 0 {
			counts[match[1]] += count
		}
	}
	return counts
}

func (c gpuCounts) total() int {
	total := 0
	for _, count := range c {
		total += count
	}
	return total
}

// list spells each as srun takes it: a100:2, or 2.
func (c gpuCounts) list() []string {
	var items []string
	for _, kind := range slices.Sorted(maps.Keys(c)) {
		items = append(items, strings.TrimPrefix(fmt.Sprintf("%s:%d", kind, c[kind]), ":"))
	}
	return items
}
