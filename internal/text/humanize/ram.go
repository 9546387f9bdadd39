package humanize

import (
	"strings"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// Quota gives "61 of 64 MiB", or "900 MiB of 64.0 GiB".
func Quota(q sample.Quota) string {
	used, limit := Size(q.UsedBytes), Size(q.LimitBytes)
	_, unit, _ := strings.Cut(limit, " ")
	return strings.TrimSuffix(used, " "+unit) + " of " + limit
}

// RAM gives "61.2 of 64.0 GiB (its cgroup's limit)".
func RAM(ram state.RAM) string {
	if ram.OfCgroup {
		return Quota(ram.Quota) + " (its cgroup's limit)"
	}
	return Quota(ram.Quota) + " (the whole host)"
}

// RAMFacts has what is known of a rank's limit on RAM and of its /dev/shm.
func RAMFacts(r *state.Rank) []string {
	var facts []string
	if r.RAMLimitBytes.Known() {
		facts = append(facts, "RAM "+RAM(r.RAM()))
	}
	if r.ShmSizeBytes.Known() {
		facts = append(facts, "/dev/shm "+Quota(r.Shm()))
	}
	return facts
}
