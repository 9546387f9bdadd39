package smi

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/ddptop/ddptop/internal/model/smifield"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

const notAvailable = "N/A"

func orNA(text string) string { return cmp.Or(text, notAvailable) }

// isFault is false of the codes that a sound card gives for want of a feature or a permission.
func isFault(code smifield.Code) bool {
	return code != smifield.OK && code != smifield.NotSupported && code != smifield.NoFunction && code != smifield.NoPermission
}

// meaning words a code as nvidia-smi does.
func meaning(code smifield.Code) string {
	switch code {
	case smifield.NotSupported, smifield.NoFunction:
		return notAvailable
	case smifield.BadArgument:
		return "Invalid Argument"
	case smifield.NoPermission:
		return "Insufficient Permissions"
	case smifield.NotFound:
		return "Not Found"
	case smifield.Lost:
		return "GPU is lost"
	case smifield.ResetRequired:
		return "GPU requires reset"
	case smifield.VersionMismatch:
		return "Driver/library version mismatch"
	case smifield.Deprecated:
		return "Requested functionality has been deprecated"
	}
	return "Unknown Error"
}

// cell spells a reading for CSV.
func cell(f smifield.Field, r smifield.Reading, withUnit bool) string {
	const unknownLevel = 32
	switch {
	case f.ID == smifield.MemoryTemperature && (meaning(r.Code) == notAvailable || r == smifield.Reading{}):
		return notAvailable // cards with no such sensor answer 0
	case r.Code != smifield.OK:
		return "[" + meaning(r.Code) + "]"
	case f.Form == smifield.Level && r.Number == unknownLevel:
		return "[" + notAvailable + "]"
	case withUnit && f.Form.Unit() != "":
		return spell(f, r) + " " + f.Form.Unit()
	}
	return spell(f, r)
}

// bareCell spells a reading as cell does, but with no brackets around the reason for a missing one.
func bareCell(f smifield.Field, r smifield.Reading) string {
	return strings.Trim(cell(f, r, true), "[]")
}

func spell(f smifield.Field, r smifield.Reading) string {
	either := func(set uint64, yes, no string) string {
		if set != 0 {
			return yes
		}
		return no
	}
	switch f.Form {
	case smifield.Text:
		return r.Text
	case smifield.MiB:
		return humanize.MiB(int64(r.Number))
	case smifield.Watts:
		return strconv.FormatFloat(float64(r.Number)/1000, 'f', 2, 64)
	case smifield.Hex2:
		return fmt.Sprintf("0x%02X", r.Number)
	case smifield.Hex4:
		return fmt.Sprintf("0x%04X", r.Number)
	case smifield.Hex8:
		return fmt.Sprintf("0x%08X", r.Number)
	case smifield.Hex16:
		return fmt.Sprintf("0x%016X", r.Number)
	case smifield.Enabled:
		return either(r.Number, "Enabled", "Disabled")
	case smifield.YesNo:
		return either(r.Number, "Yes", "No")
	case smifield.Active:
		return either(r.Number&f.Bit, "Active", "Not Active")
	case smifield.Level:
		return "P" + strconv.FormatUint(r.Number, 10)
	case smifield.Celsius:
		return strconv.Itoa(int(int32(r.Number)))
	case smifield.Lanes:
		return strconv.FormatUint(r.Number, 10) + "x"
	case smifield.Sharing:
		return oneOf(r, "Default", "Exclusive_Thread", "Prohibited", "Exclusive_Process")
	}
	return strconv.FormatUint(r.Number, 10)
}

// oneOf names the value of one of NVML's enumerations.
func oneOf(r smifield.Reading, names ...string) string {
	if r.Code != smifield.OK || r.Number >= uint64(len(names)) {
		return notAvailable
	}
	return names[r.Number]
}
