module github.com/ddptop/ddptop

go 1.26.0

require (
	github.com/NVIDIA/go-nvml v0.13.5-0
	github.com/prometheus/procfs v0.23.0
	golang.org/x/sys v0.51.0
)
