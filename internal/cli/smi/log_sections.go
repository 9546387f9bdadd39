package smi

import "github.com/ddptop/ddptop/internal/model/smifield"

// logSection is a run of -q's lines. Its name is the one that -d takes; one with no name is only in the whole log.
type logSection struct {
	name  string
	lines []logLine
}

// logLine has its indent in its label.
type logLine struct {
	label     string
	field     smifield.Field
	isHeading bool
}

// logSections returns the lines of a card, in the order and the words of driver 590.
func logSections() []logSection {
	queryFields := smifield.OfGPU()
	field := func(label, name string) logLine {
		f, _ := smifield.Find(queryFields, name)
		return logLine{label: label, field: f}
	}
	return []logSection{
		{"", []logLine{
			field("    Product Name", "name"),
			field("    Display Mode", "display_mode"),
			field("    Display Attached", "display_attached"),
			field("    Display Active", "display_active"),
			field("    Persistence Mode", "persistence_mode"),
			heading("    MIG Mode"),
			field("        Current", "mig.mode.current"),
			field("        Pending", "mig.mode.pending"),
			field("    Accounting Mode", "accounting.mode"),
			field("    Serial Number", "serial"),
			field("    GPU UUID", "uuid"),
			fact("    Minor Number", smifield.MinorNumber, smifield.Whole),
			field("    VBIOS Version", "vbios_version"),
			heading("    PCI"),
			field("        Bus", "pci.bus"),
			field("        Device", "pci.device"),
			field("        Domain", "pci.domain"),
			field("        Device Id", "pci.device_id"),
			field("        Bus Id", "pci.bus_id"),
			field("        Sub System Id", "pci.sub_device_id"),
			heading("        GPU Link Info"),
			heading("            PCIe Generation"),
			field("                Max", "pcie.link.gen.max"),
			field("                Current", "pcie.link.gen.current"),
			field("                Device Current", "pcie.link.gen.gpucurrent"),
			field("                Device Max", "pcie.link.gen.gpumax"),
			heading("            Link Width"),
			fact("                Max", smifield.LinkWidthMax, smifield.Lanes),
			fact("                Current", smifield.LinkWidth, smifield.Lanes),
			fact("        Replays Since Reset", smifield.PCIeReplays, smifield.Whole),
			field("    Fan Speed", "fan.speed"),
		}},
		{"PERFORMANCE", []logLine{
			field("    Performance State", "pstate"),
			heading("    Clocks Event Reasons"),
			field("        Idle", "clocks_event_reasons.gpu_idle"),
			field("        Applications Clocks Setting", "clocks_event_reasons.applications_clocks_setting"),
			field("        SW Power Cap", "clocks_event_reasons.sw_power_cap"),
			field("        HW Slowdown", "clocks_event_reasons.hw_slowdown"),
			field("            HW Thermal Slowdown", "clocks_event_reasons.hw_thermal_slowdown"),
			field("            HW Power Brake Slowdown", "clocks_event_reasons.hw_power_brake_slowdown"),
			field("        Sync Boost", "clocks_event_reasons.sync_boost"),
			field("        SW Thermal Slowdown", "clocks_event_reasons.sw_thermal_slowdown"),
		}},
		{"MEMORY", []logLine{
			heading("    FB Memory Usage"),
			field("        Total", "memory.total"),
			field("        Reserved", "memory.reserved"),
			field("        Used", "memory.used"),
			field("        Free", "memory.free"),
			heading("    BAR1 Memory Usage"),
			fact("        Total", smifield.BAR1Total, smifield.MiB),
			fact("        Used", smifield.BAR1Used, smifield.MiB),
			fact("        Free", smifield.BAR1Free, smifield.MiB),
			heading("    Conf Compute Protected Memory Usage"),
			fact("        Total", smifield.ProtectedTotal, smifield.MiB),
			fact("        Used", smifield.ProtectedUsed, smifield.MiB),
			fact("        Free", smifield.ProtectedFree, smifield.MiB),
		}},
		{"COMPUTE", []logLine{
			field("    Compute Mode", "compute_mode"),
		}},
		{"UTILIZATION", []logLine{
			heading("    Utilization"),
			field("        GPU", "utilization.gpu"),
			field("        Memory", "utilization.memory"),
			field("        Encoder", "utilization.encoder"),
			field("        Decoder", "utilization.decoder"),
			field("        JPEG", "utilization.jpeg"),
			field("        OFA", "utilization.ofa"),
		}},
		{"", []logLine{
			heading("    ECC Mode"),
			field("        Current", "ecc.mode.current"),
			field("        Pending", "ecc.mode.pending"),
			heading("    Remapped Rows"),
			field("        Correctable Error", "remapped_rows.correctable"),
			field("        Uncorrectable Error", "remapped_rows.uncorrectable"),
			field("        Pending", "remapped_rows.pending"),
			field("        Remapping Failure Occurred", "remapped_rows.failure"),
		}},
		{"TEMPERATURE", []logLine{
			heading("    Temperature"),
			fact("        GPU Current Temp", smifield.Temperature, smifield.Celsius),
			fact("        GPU T.Limit Temp", smifield.TemperatureMargin, smifield.Celsius),
			fact("        GPU Shutdown T.Limit Temp", smifield.ShutdownMargin, smifield.Celsius),
			fact("        GPU Slowdown T.Limit Temp", smifield.SlowdownMargin, smifield.Celsius),
			fact("        GPU Max Operating T.Limit Temp", smifield.OperatingMargin, smifield.Celsius),
			fact("        GPU Target Temperature", smifield.TargetTemperature, smifield.Celsius),
			fact("        Memory Current Temp", smifield.MemoryTemperature, smifield.Celsius),
			fact("        Memory Max Operating T.Limit Temp", smifield.MemoryOperatingMargin, smifield.Celsius),
		}},
		{"POWER", []logLine{
			heading("    GPU Power Readings"),
			field("        Average Power Draw", "power.draw.average"),
			field("        Instantaneous Power Draw", "power.draw.instant"),
			field("        Current Power Limit", "enforced.power.limit"),
			field("        Requested Power Limit", "power.limit"),
			field("        Default Power Limit", "power.default_limit"),
			field("        Min Power Limit", "power.min_limit"),
			field("        Max Power Limit", "power.max_limit"),
			heading("    GPU Memory Power Readings "),
			unread("        Average Power Draw"),
			unread("        Instantaneous Power Draw"),
			heading("    Module Power Readings"),
			unread("        Average Power Draw"),
			unread("        Instantaneous Power Draw"),
			unread("        Current Power Limit"),
			unread("        Requested Power Limit"),
			unread("        Default Power Limit"),
			unread("        Min Power Limit"),
			unread("        Max Power Limit"),
		}},
		{"CLOCK", []logLine{
			heading("    Clocks"),
			field("        Graphics", "clocks.gr"),
			field("        SM", "clocks.sm"),
			field("        Memory", "clocks.mem"),
			field("        Video", "clocks.video"),
			heading("    Applications Clocks"),
			field("        Graphics", "clocks.applications.gr"),
			field("        Memory", "clocks.applications.mem"),
			heading("    Default Applications Clocks"),
			retiredClock("        Graphics", smifield.ClockDefaultGraphics),
			retiredClock("        Memory", smifield.ClockDefaultMemory),
			heading("    Deferred Clocks"),
			unread("        Memory"),
			heading("    Max Clocks"),
			field("        Graphics", "clocks.max.gr"),
			field("        SM", "clocks.max.sm"),
			field("        Memory", "clocks.max.mem"),
			fact("        Video", smifield.ClockMaxVideo, smifield.MHz),
			heading("    Max Customer Boost Clocks"),
			fact("        Graphics", smifield.ClockMaxBoost, smifield.MHz),
			heading("    Clock Policy"),
			unread("        Auto Boost"),
			unread("        Auto Boost Default"),
		}},
	}
}

func heading(label string) logLine { return logLine{label: label, isHeading: true} }

// fact is a line that no query field spells.
func fact(label string, id smifield.ID, form smifield.Form) logLine {
	return logLine{label: label, field: smifield.Field{ID: id, Form: form}}
}

func retiredClock(label string, id smifield.ID) logLine {
	return logLine{label: label, field: smifield.Field{ID: id, Form: smifield.MHz, Retired: true}}
}

// unread is always N/A. It is there for scripts that count a section's lines.
func unread(label string) logLine { return fact(label, smifield.None, smifield.Whole) }
