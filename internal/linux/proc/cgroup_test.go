package proc

import (
	"strings"
	"testing"
)

func TestCgroupFolders(t *testing.T) {
	const ownAsRoot = "30 25 0:26 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
	for name, c := range map[string]struct {
		cgroup, folder, mounts string
		want                   string
		v1                     bool
	}{
		"version 2":           {cgroup: "0::/job/step", folder: "job/step", want: "/job/step /job /"},
		"a cgroup namespace":  {cgroup: "0::/", want: "/"},
		"another's namespace": {cgroup: "0::/../job", folder: "job"},
		"hybrid":              {cgroup: "3:memory:/a\n0::/job", folder: "unified/job", want: "/unified/job /unified/"},
		"version 1":           {cgroup: "0::/b\n3:cpu,cpuacct:/job", folder: "cpu,cpuacct/job", want: "/cpu/job /cpu/", v1: true},
		"mounted as the root": {cgroup: "3:cpu,cpuacct:/docker/abc/in", folder: "cpu,cpuacct/in", mounts: ownAsRoot, want: "/cpu/in /cpu/", v1: true},
		"another container":   {cgroup: "3:cpu,cpuacct:/docker/abcd", folder: "cpu,cpuacct", mounts: ownAsRoot, v1: true},
		"no cgroups":          {},
	} {
		root, fs := fixture(t, entry{PID: 7})
		root.Write("proc/7/cgroup", c.cgroup+"\n")
		root.Write("proc/self/mountinfo", c.mounts)
		root.Write("sys/fs/cgroup/"+c.folder+"/cgroup.procs", "7\n")
		root.Link("sys/fs/cgroup/cpu", "cpu,cpuacct")
		var want []string
		for folder := range strings.FieldsSeq(c.want) {
			want = append(want, root.Path("sys/fs/cgroup"+folder))
		}
		got := fs.Cgroup(7, "cpu")
		expect(t, name, strings.Join(got.Folders, " "), strings.Join(want, " "))
		expect(t, name+": version 1", got.V1, c.v1)
	}
}
