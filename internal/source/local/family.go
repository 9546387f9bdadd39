package local

import (
	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/pytorch/launcher"
)

// family is a GPU holder with its workers.
type family struct {
	holder  int
	members []sample.ProcessID // the holder among them
	// children counts the holder's, followed or not.
	children opt.Value[int]
	// residentBytes counts a page once for each member that maps it.
	residentBytes int64
}

// families is by holder. It is replaced and never changed, since a slow read may be using it.
type families map[sample.ProcessID]family

func familiesOf(all map[int]*followed) families {
	found := families{}
	for _, f := range all {
		if holder := holderOf(f, all); holder != nil {
			own := found[holder.ProcessID]
			own.holder = holder.PID
			own.children = holder.Children
			own.members = append(own.members, f.ProcessID)
			own.residentBytes += f.Usage.RSSBytes
			found[holder.ProcessID] = own
		}
	}
	return found
}

// holderOf returns the nearest of a process and its ancestors that holds a GPU and is no worker, or nil.
func holderOf(f *followed, all map[int]*followed) *followed {
	for range maxAncestors {
		if f == nil {
			return nil
		}
		if f.holds && launcher.HelperRole(f.Program) == state.NoRole {
			return f
		}
		f = all[f.Parent]
	}
	return nil
}
