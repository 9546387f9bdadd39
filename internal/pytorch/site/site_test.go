package site

import (
	"testing"

	"github.com/ddptop/ddptop/internal/model/list"
	"github.com/ddptop/ddptop/internal/model/sample"
)

func TestTheSiteIsTheInnermostFrameOutsideTorchAndPython(t *testing.T) {
	const packages = "/opt/conda/lib/python3.12/site-packages/"
	for _, c := range []struct {
		files      []string
		site, from string
	}{
		{[]string{packages + "torch/nn/modules/linear.py", "/home/u/model.py", "/home/u/train.py"}, "/home/u/model.py", ""},
		{[]string{"/usr/lib/python3.10/queue.py", "<frozen runpy>", "train.py"}, "train.py", ""},
		{[]string{packages + "PIL/Image.py", packages + "torchvision/io.py", "data.py"}, packages + "PIL/Image.py", "data.py"},
		{[]string{"/tmp/torchinductor_u/ab/c.py", "/opt/pytorch/torch/_ops.py", "/w/torch/train.py"}, "/w/torch/train.py", ""},
		{[]string{packages + "torch/distributed/run.py", "/opt/conda/bin/torchrun"}, "", ""},
	} {
		got, _ := Of(list.Map(c.files, func(file string) sample.Frame { return sample.Frame{File: file} }))
		if got.File != c.site || got.From.Or(sample.Frame{}).File != c.from {
			t.Errorf("the site of %v is %v", c.files, got)
		}
	}
}
