package remote

import (
	"fmt"
	"strings"
	"testing"
)

func TestSharesOf(t *testing.T) {
	record := func(head, state string, nodes ...string) string {
		text := fmt.Sprintf("JobId=%s JobName=a JobId=9 b\n   SLUID=s8FJ3K\n   JobState=%s Reason=None\n   NumNodes=2\n", head, state)
		for _, line := range nodes {
			names, gres, _ := strings.Cut(line, " ")
			text += fmt.Sprintf("     Nodes=%s CPU_IDs=0-3,8 Mem=0 GRES=%s\n", names, gres)
		}
		return text + "   MinCPUsNode=1\n\n"
	}
	const twoTypes = "gpu:a100:2(IDX:0,2),nic(CNT:1),gpu:1g.10gb:1(IDX:4)"
	for _, c := range []struct{ description, want string }{
		{record("7", "RUNNING", "n[9-10] gpu:4(IDX:0-3)", "n11 gpu:1(IDX:2)"), "n9 7 --gpus=4; n10 7 --gpus=4; n11 7 --gpus=1"},
		{record("7", "RUNNING", "n "+twoTypes), "n 7 --gpus=3"},
		{record("7", "RUNNING", "n "+twoTypes) + "   TresPerNode=gres:gpu:a100:2,gres:gpu:1g.10gb\n", "n 7 --gpus=1g.10gb:1,a100:2"},
		{record("7", "RUNNING", "n "+twoTypes) + "   TresPerTask=cpu=4,gres/gpu:a100=2,gres/gpu:1g.10gb=1\n", "n 7 --gpus=1g.10gb:1,a100:2"},
		{record("7", "RUNNING", "n gpu:8(IDX:0-7)") + "   TresPerJob=gres/gpu:2\n", "n 7 --gres=gpu:8"},
		{record("7", "RUNNING", "n "+twoTypes) + "   TresPerJob=gres/gpu=2\n", "n 7 --gres=gpu:1g.10gb:1,gpu:a100:2"},
		{record("7", "RUNNING", "a gpu:2(IDX:0-1)", "b gpu:1(IDX:2)") + "   TresPerJob=gres/gpu:3\n", "a 7 --gpus=2; b 7 --gpus=1"},
		{record("7", "RUNNING", "n gpu:4090:2(IDX:0-1),gpu:v100:0(IDX:),gpumem(CNT:8)"), "n 7 --gpus=2"},
		{record("7", "RUNNING", "a gpu(CNT:2)", "b gpu:4090(CNT:3)"), "a 7 --gpus=2; b 7 --gpus=3"},
		{record("7", "RUNNING", "n shard:3(1/4,2/4)"), "n 7"},
		{record("7", "RUNNING", "n"), "n 7"},
		{
			record("3 HetJobId=3 HetJobOffset=0", "RUNNING", "a", "b gpu:2(IDX:0-1)") +
				record("4 HetJobId=3 HetJobOffset=1", "RUNNING", "a,b gpu:1(IDX:2)"),
			"a 3 --het-group=1 --gpus=1; b 3 --het-group=0 --gpus=2",
		},
		{
			record("5 ArrayJobId=5 ArrayTaskId=2-9", "PENDING") + record("7 ArrayJobId=5 ArrayTaskId=1", "RUNNING", "b") +
				record("6 ArrayJobId=5 ArrayTaskId=0", "COMPLETED", "a"),
			"b 7",
		},
		{
			record("5 ArrayJobId=5 ArrayTaskId=1", "RUNNING", "a") + record("6 ArrayJobId=5 ArrayTaskId=0", "RUNNING", "a"),
			"several tasks of this array are running: name one, as in 812_0",
		},
		{record("7", "COMPLETED", "n"), "it has no nodes to watch: its state is completed"},
		{record("7", "RUNNING", "-oX"), `"-oX" is no host name`},
	} {
		names, shares, err := sharesOf(c.description)
		var got []string
		for _, name := range names {
			got = append(got, name+" "+strings.TrimPrefix(strings.Join(shares[name].flags, " "), "--jobid="))
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("got %q, want %q, of:\n%s", got, c.want, c.description)
		}
	}
}
