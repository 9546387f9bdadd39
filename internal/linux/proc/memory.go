package proc

import "github.com/ddptop/ddptop/internal/model/opt"

// OwnBytes returns a process's resident memory with each shared page split between those that map it, which the
// kernel calls PSS. Only its owner may see that. The kernel walks all its pages under the lock of its memory, so the
// call is dear and may block for good: it belongs in a goroutine of its own, and is safe there.
func (f *FS) OwnBytes(pid int) opt.Value[int64] {
	text, _ := readFile(f.path(pid, "smaps_rollup"))
	kiB, known := numberAfter(text, "\nPss:").Get()
	return opt.If(int64(kiB)<<10, known)
}
