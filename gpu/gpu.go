// Package gpu reads NVIDIA's driver through NVML and returns plain values. It knows nothing of jobs.
//
// Any call into the driver can hang for good and cannot be cancelled, so a Driver belongs to one goroutine
// that nothing else waits for. It has no Close, since that call can hang too.
package gpu

// UnavailableError says why there is no driver to read.
type UnavailableError struct {
	// Code is NVML's return code, which nvidia-smi also uses as its exit status.
	Code   int
	Reason string
}

func (e *UnavailableError) Error() string { return e.Reason }

const codeNoLibrary = 12
