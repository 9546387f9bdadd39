package sample

import "testing"

func TestCPUSetsReadAndWriteTheKernelsLists(t *testing.T) {
	for list, count := range map[string]int{"0": 1, "0-63": 64, "3,7-8,130-131": 5, "8191": 1} {
		if set := ParseCPUSet("\t" + list + "\n"); set.Count() != count || set.String() != list {
			t.Errorf("%q gives %d CPUs, %q", list, set.Count(), set)
		}
	}
	for _, list := range []string{"", "x", "-1", "3-1", "9,1", "0-8192", "1,,2"} {
		if set := ParseCPUSet(list); set != (CPUSet{}) {
			t.Errorf("%q gives %q", list, set)
		}
	}
	low, high := ParseCPUSet("0-3"), ParseCPUSet("2-17")
	both := low.Union(high)
	if both != ParseCPUSet("0-17") || !both.Covers(low) || low.Covers(both) || high.Covers(low) {
		t.Errorf("the union of %q and %q is %q, or they cover wrongly", low, high, both)
	}
}
