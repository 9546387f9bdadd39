package testnode

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
)

func underRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func (n *Node) raceDir() string { return filepath.Join(n.Dir, "races") }

// raceOptions sends reports to files, since most runs are killed with their stderr unread. It also spares
// each run the second that the detector waits at exit.
func (n *Node) raceOptions() string {
	return "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(n.raceDir(), "report")
}

// failOnRaces fails the test, at its end, if any ddptop on the node has reported a data race.
func (n *Node) failOnRaces() {
	n.t.Helper()
	must(n.t, os.Mkdir(n.raceDir(), 0o755))
	must(n.t, os.Chmod(n.raceDir(), 0o777)) // for AsNobody
	n.t.Cleanup(func() {
		reports, _ := filepath.Glob(filepath.Join(n.raceDir(), "*"))
		for _, path := range reports {
			report, _ := os.ReadFile(path)
			n.t.Errorf("ddptop has a data race:\n%s", report)
		}
	})
}
