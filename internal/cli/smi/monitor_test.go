package smi

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/smifield"
)

func TestMonitors(t *testing.T) {
	for args, want := range map[string]string{
		"dmon": "" +
			"# gpu    pwr  gtemp  mtemp     sm    mem    enc    dec    jpg    ofa   mclk   pclk \n" +
			"# Idx      W      C      C      %      %      %      %      %      %    MHz    MHz \n" +
			"    0     99     71      -      8      -      -      -      -      -      -      - \n",
		"dmon -s mpm -o DT": "" +
			"#Date        Time         gpu     fb   bar1   ccpm    pwr  gtemp  mtemp \n" +
			"#YYYYMMDD    HH:MM:SS     Idx     MB     MB     MB      W      C      C \n" +
			" 20260302    22:00:01       0   9001      -      -     99     71      - \n",
		"pmon": "" +
			"# gpu         pid   type     sm    mem    enc    dec    jpg    ofa    command \n" +
			"# Idx           #    C/G      %      %      %      %      %      %    name \n" +
			"    0       4100     C     93      0      -      4      -      -    python         \n" +
			"    0         77   C+G      -      -      -      -      -      -    -              \n",
		"pmon --select=m --options T": "" +
			"#Time         gpu         pid   type     fb   ccpm    command \n" +
			"#HH:MM:SS     Idx           #    C/G     MB     MB    name \n" +
			" 22:00:01       0       4100     C   8000      -    python         \n" +
			" 22:00:01       0         77   C+G      -      -    -              \n",
	} {
		if got := output(t, workstation(), args); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", args, got, want)
		}
	}
}

func TestARefusedListIsNoIdleCard(t *testing.T) {
	d := workstation()
	d.processes = nil
	d.refusal = smifield.NoPermission
	if got := output(t, d, "pmon"); !strings.Contains(got, "\n# Unable to list the processes of GPU0: Insufficient Permissions\n") {
		t.Error(got)
	}
}

func TestHelpAmidASubcommandsFlags(t *testing.T) {
	if r, failed := parse(strings.Fields("dmon -h -c 1")); failed != nil || r.action != showHelp {
		t.Errorf("%+v, %+v", r, failed)
	}
}

func TestTimeHeldBackIsOfOneRound(t *testing.T) {
	var now time.Time
	s := &session{now: func() time.Time { return now }}
	for _, round := range []struct {
		nanos       uint64
		power, heat string
	}{{90e9, "-", "-"}, {90.5e9, "25", "1"}, {90.5e9, "0", "0"}, {1e9, "-", "-"}} {
		now = now.Add(2 * time.Second)
		power := s.cappedCell(counter{id: smifield.PowerCappedNanos}, round.nanos)
		heat := s.cappedCell(counter{id: smifield.HeatCappedNanos}, round.nanos)
		if power != round.power || heat != round.heat {
			t.Errorf("%+v: got %s and %s", round, power, heat)
		}
	}
}
