package detect

import "slices"

// xidClass is what an Xid calls for, in rising order. The classes are the immediate actions of NVIDIA's
// catalogue of October 2025: https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html
type xidClass int

const (
	xidIgnore xidClass = iota
	xidRestartProgram
	// xidMostlyHarmless depends on details that only dmesg has. Where it is fatal, other Xids follow.
	xidMostlyHarmless
	// xidLookUp has no one action in the catalogue, or is newer than that.
	xidLookUp
	xidResetGPU
	xidReboot
)

var xidsByClass = map[xidClass][]int{
	// 45, 154, 171 and 172 only accompany another, or a program that is killed.
	xidIgnore: {14, 37, 38, 43, 44, 45, 63, 66, 67, 92, 93, 106, 107, 108, 121, 137, 141, 152, 153, 154, 157, 160, 161, 171, 172},
	xidRestartProgram: {
		8, 11, 13, 25, 31, 32, 39, 40, 41, 60, 68, 69, 70, 71, 72, 75, 76, 77, 80, 82, 83, 84, 85, 86, 88, 89, 94,
		96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 139,
	},
	xidMostlyHarmless: {144, 145, 146, 147, 148, 149, 150, 162, 163, 164, 165}, // NVLink 5, and power smoothing
	xidResetGPU:       {46, 48, 62, 64, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158},
	xidReboot:         {79, 151},
}

func classOfXid(xid int) xidClass {
	for class, xids := range xidsByClass {
		if slices.Contains(xids, xid) {
			return class
		}
	}
	return xidLookUp
}
