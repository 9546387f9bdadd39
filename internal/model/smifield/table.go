package smifield

// OfGPU returns the fields of --query-gpu, in the order of nvidia-smi's help.
func OfGPU() []Field {
	return []Field{
		{ID: Timestamp, Names: "timestamp", Form: Text, About: "Local time of the reading, as YYYY/MM/DD HH:MM:SS.mmm."},
		{ID: DriverVersion, Names: "driver_version", Form: Text, About: "Release of the kernel driver."},
		{ID: Count, Names: "count", Form: Whole, About: "How many GPUs the driver sees."},
		{ID: Name, Names: "name gpu_name", Form: Text, About: "Model of the card."},
		{ID: Serial, Names: "serial gpu_serial", Form: Text, About: "Serial number of the board."},
		{ID: UUID, Names: "uuid gpu_uuid", Form: Text, About: "Identifier that stays with the GPU for life."},
		{ID: BusID, Names: "pci.bus_id gpu_bus_id", Form: Text, About: "Where the card sits on the PCI bus."},
		{ID: PCIDomain, Names: "pci.domain", Form: Hex4, About: "Domain part of the bus id."},
		{ID: PCIBus, Names: "pci.bus", Form: Hex2, About: "Bus part of the bus id."},
		{ID: PCIDevice, Names: "pci.device", Form: Hex2, About: "Device part of the bus id."},
		{ID: PCIDeviceID, Names: "pci.device_id", Form: Hex8, About: "PCI codes of the chip and its maker."},
		{ID: PCISubDeviceID, Names: "pci.sub_device_id", Form: Hex8, About: "PCI codes of the board and its maker."},
		{ID: LinkGen, Names: "pcie.link.gen.current", Form: Whole, About: "PCIe generation in use. An idle card may step down."},
		{ID: LinkGen, Names: "pcie.link.gen.gpucurrent", Form: Whole, About: "The same as pcie.link.gen.current."},
		{ID: LinkGenMax, Names: "pcie.link.gen.max", Form: Whole, About: "Best PCIe generation that both card and slot offer."},
		{ID: LinkGenGPUMax, Names: "pcie.link.gen.gpumax", Form: Whole, About: "Best PCIe generation that the card offers."},
		{ID: LinkWidth, Names: "pcie.link.width.current", Form: Whole, About: "PCIe lanes in use."},
		{ID: LinkWidthMax, Names: "pcie.link.width.max", Form: Whole, About: "Most PCIe lanes that both card and slot offer."},
		{ID: Index, Names: "index", Form: Whole, About: "The GPU's number, from 0. CUDA may number them otherwise."},
		{ID: DisplayMode, Names: "display_mode", Form: Enabled, Retired: true, About: "Older name of display_attached."},
		{ID: DisplayAttached, Names: "display_attached", Form: YesNo, About: "Whether a monitor is plugged in."},
		{ID: DisplayActive, Names: "display_active", Form: Enabled, About: "Whether memory is set aside for a screen."},
		{ID: Persistence, Names: "persistence_mode", Form: Enabled, About: "Whether the driver stays ready while nothing uses the card."},
		{ID: AccountingMode, Names: "accounting.mode", Form: Enabled, About: "Whether the driver keeps figures on ended processes."},
		{ID: VBIOS, Names: "vbios_version", Form: Text, About: "Release of the board's firmware."},
		{ID: Fan, Names: "fan.speed", Form: Percent, About: "Speed that the fan is told to run at. Server cards have none."},
		{ID: PState, Names: "pstate", Form: Level, About: "Performance level, from P0, the fastest, down to P12."},
		{
			ID: ReasonsSupported, Names: "clocks_event_reasons.supported clocks_throttle_reasons.supported", Form: Hex16,
			About: "Bit set of the reasons for a low clock that the card can report.",
		},
		{
			ID: Reasons, Names: "clocks_event_reasons.active clocks_throttle_reasons.active", Form: Hex16,
			About: "Bit set of the reasons that hold the clock down now.",
		},
		reason("gpu_idle", 0x01, "the card has no work"),
		reason("applications_clocks_setting", 0x02, "somebody set it so"),
		reason("sw_power_cap", 0x04, "the card is at its power cap"),
		reason("hw_slowdown", 0x08, "the hardware protects itself"),
		reason("hw_thermal_slowdown", 0x40, "the hardware found itself too hot"),
		reason("hw_power_brake_slowdown", 0x80, "the power supply asked for less"),
		reason("sw_thermal_slowdown", 0x20, "the driver found the card too hot"),
		reason("sync_boost", 0x10, "it is tied to a slower card's"),
		{ID: MemoryTotal, Names: "memory.total", Form: MiB, About: "Size of the card's memory."},
		{ID: MemoryReserved, Names: "memory.reserved", Form: MiB, About: "What the driver keeps for itself: neither used nor free."},
		{ID: MemoryUsed, Names: "memory.used", Form: MiB, About: "What processes hold, PyTorch's cache included."},
		{ID: MemoryFree, Names: "memory.free", Form: MiB, About: "What can still be allocated."},
		{
			ID: ComputeMode, Names: "compute_mode", Form: Sharing,
			About: "Who may compute: Default (anyone), Exclusive_Process (one process) or Prohibited.",
		},
		{ID: ComputeCap, Names: "compute_cap", Form: Text, About: "CUDA compute capability, such as 9.0."},
		{ID: UtilGPU, Names: "utilization.gpu", Form: Percent, About: "Share of the time in which any kernel ran. Waiting in NCCL counts."},
		{
			ID: UtilMemory, Names: "utilization.memory", Form: Percent,
			About: "Share of the time in which memory was read or written; not how full it is.",
		},
		{ID: UtilEncoder, Names: "utilization.encoder", Form: Percent, About: "How busy the video encoders were."},
		{ID: UtilDecoder, Names: "utilization.decoder", Form: Percent, About: "How busy the video decoders were."},
		{ID: UtilJPEG, Names: "utilization.jpeg", Form: Percent, About: "How busy the JPEG decoders were."},
		{ID: UtilOFA, Names: "utilization.ofa", Form: Percent, About: "How busy the optical flow units were."},
		{ID: ECCMode, Names: "ecc.mode.current", Form: Enabled, About: "Whether memory errors are checked for."},
		{ID: ECCModePending, Names: "ecc.mode.pending", Form: Enabled, About: "The same after the next reboot."},
		{
			ID: ECCCorrected, Names: "ecc.errors.corrected.volatile.total", Form: Whole,
			About: "Memory errors mended since the driver was loaded.",
		},
		{
			ID: ECCCorrectedEver, Names: "ecc.errors.corrected.aggregate.total", Form: Whole,
			About: "Memory errors mended in the card's life.",
		},
		{
			ID: ECCUncorrected, Names: "ecc.errors.uncorrected.volatile.total", Form: Whole,
			About: "Memory errors past mending since the driver was loaded.",
		},
		{
			ID: ECCUncorrectedEver, Names: "ecc.errors.uncorrected.aggregate.total", Form: Whole,
			About: "Memory errors past mending in the card's life.",
		},
		{
			ID: RemappedCorrectable, Names: "remapped_rows.correctable remapped_rows.sbe", Form: Whole,
			About: "Memory rows replaced after mended errors.",
		},
		{
			ID: RemappedUncorrectable, Names: "remapped_rows.uncorrectable remapped_rows.dbe", Form: Whole,
			About: "Memory rows replaced after errors past mending.",
		},
		{ID: RemappedPending, Names: "remapped_rows.pending", Form: YesNo, About: "Whether a row waits for a reset to be replaced."},
		{ID: RemappedFailure, Names: "remapped_rows.failure", Form: YesNo, About: "Whether replacing a row has ever failed."},
		{ID: Temperature, Names: "temperature.gpu", Form: Whole, About: "Degrees Celsius of the chip."},
		{ID: MemoryTemperature, Names: "temperature.memory", Form: Whole, About: "Degrees Celsius of the memory."},
		{ID: PowerManagement, Names: "power.management", Form: Enabled, Retired: true, About: "Whether the card manages its power."},
		{ID: PowerDraw, Names: "power.draw", Form: Watts, About: "What the board draws."},
		{
			ID: PowerAverage, Names: "power.draw.average gpu.power.draw.average", Form: Watts,
			About: "What the board drew over the last second.",
		},
		{ID: PowerInstant, Names: "power.draw.instant gpu.power.draw.instant", Form: Watts, About: "What the board draws this moment."},
		{ID: PowerLimit, Names: "power.limit gpu.power.requested_limit", Form: Watts, About: "The power cap that was asked for."},
		{
			ID: PowerEnforced, Names: "enforced.power.limit gpu.power.current_limit", Form: Watts,
			About: "The power cap in force: the lowest of all that apply.",
		},
		{
			ID: PowerDefault, Names: "power.default_limit gpu.power.default_limit", Form: Watts,
			About: "The power cap that the card starts with.",
		},
		{ID: PowerMin, Names: "power.min_limit gpu.power.min_limit", Form: Watts, About: "The lowest cap that can be set."},
		{ID: PowerMax, Names: "power.max_limit gpu.power.max_limit", Form: Watts, About: "The highest cap that can be set."},
		{ID: ClockGraphics, Names: "clocks.current.graphics clocks.gr", Form: MHz, About: "Graphics clock now."},
		{ID: ClockSM, Names: "clocks.current.sm clocks.sm", Form: MHz, About: "Clock of the multiprocessors now."},
		{ID: ClockMemory, Names: "clocks.current.memory clocks.mem", Form: MHz, About: "Memory clock now."},
		{ID: ClockVideo, Names: "clocks.current.video clocks.video", Form: MHz, About: "Clock of the video engines now."},
		{
			ID: ClockAppGraphics, Names: "clocks.applications.graphics clocks.applications.gr", Form: MHz, Retired: true,
			About: "Graphics clock set for programs.",
		},
		{
			ID: ClockAppMemory, Names: "clocks.applications.memory clocks.applications.mem", Form: MHz, Retired: true,
			About: "Memory clock set for programs.",
		},
		{ID: ClockMaxGraphics, Names: "clocks.max.graphics clocks.max.gr", Form: MHz, About: "Top graphics clock."},
		{ID: ClockMaxSM, Names: "clocks.max.sm", Form: MHz, About: "Top clock of the multiprocessors."},
		{ID: ClockMaxMemory, Names: "clocks.max.memory clocks.max.mem", Form: MHz, About: "Top memory clock."},
		{ID: MIGMode, Names: "mig.mode.current", Form: Enabled, About: "Whether the card is cut into MIG slices."},
		{ID: MIGModePending, Names: "mig.mode.pending", Form: Enabled, About: "The same after the next reset."},
	}
}

func reason(name string, bit uint64, cause string) Field {
	return Field{
		ID: Reasons, Names: "clocks_event_reasons." + name + " clocks_throttle_reasons." + name, Form: Active, Bit: bit,
		About: "Whether the clock is low because " + cause + ".",
	}
}

// OfProcess returns the fields of --query-compute-apps.
func OfProcess() []Field {
	return []Field{
		{ID: Timestamp, Names: "timestamp", Form: Text, About: "Local time of the reading, as YYYY/MM/DD HH:MM:SS.mmm."},
		{ID: Name, Names: "gpu_name", Form: Text, About: "Model of the card that the process uses."},
		{ID: BusID, Names: "gpu_bus_id", Form: Text, About: "Where that card sits on the PCI bus."},
		{ID: Serial, Names: "gpu_serial", Form: Text, About: "Serial number of that card."},
		{ID: UUID, Names: "gpu_uuid", Form: Text, About: "Identifier that stays with that card for life."},
		{ID: PID, Names: "pid", Form: Whole, About: "The process, by the number that the driver gives it."},
		{ID: ProcessName, Names: "process_name name", Form: Text, About: "The first word of its command line."},
		{ID: ProcessMemory, Names: "used_gpu_memory used_memory", Form: MiB, About: "What it holds on that card."},
		{ID: Index, Names: "gpu_index", Form: Whole, Own: true, About: "That card's number, from 0."},
		{ID: Job, Names: "job", Form: Text, Own: true, About: "Id of the job that it belongs to, as --job takes it."},
		{ID: Rank, Names: "rank", Form: Whole, Own: true, About: "Its rank in the job; for a loader worker, the rank that it works for."},
		{ID: LocalRank, Names: "local_rank", Form: Whole, Own: true, About: "That rank's number on this host."},
		{
			ID: Stray, Names: "stray", Form: YesNo, Own: true,
			About: "Whether the job holds this memory on a GPU that is not the rank's own.",
		},
	}
}
