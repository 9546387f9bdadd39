package doctor

import (
	"github.com/ddptop/ddptop/gpu"
	"github.com/ddptop/ddptop/internal/source"
)

// links times the calls that are made apart from looks. One that hangs costs only its own figures, so it is no error.
func (e Exam) links(driver *gpu.Driver) {
	calls := &callLog{}
	readers := driver.NVLinkReaders(calls.begin)
	readPCIe := driver.PCIeTrafficReader(calls.begin)
	source.Await(&calls.pulse, e.Timeout, func() struct{} {
		readPCIe()
		for _, read := range readers {
			if read != nil {
				read()
			}
		}
		return struct{}{}
	})
	e.section("NVML calls for links and traffic")
	calls.write(e.Out)
}
