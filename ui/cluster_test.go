package ui

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/demo"
	"github.com/ddptop/ddptop/internal/source/sim"
)

func TestALargeJobFoldsAroundItsOutliers(t *testing.T) {
	m := viewOf(Options{First: played(t, "cluster")}, 80, 24)
	wantOnScreen(t, m, "38 node05", "89 node12", "no findings on 13 of 16 hosts", "node16 ????????", "node16 stale for 2 min", "118 ranks")
	m.typeKeys("end", "enter", "end")
	wantOnScreen(t, m, "127 node16")
}

func TestAVeryLargeJobShowsOneChartAtATime(t *testing.T) {
	viewOfHosts := func(hosts int) *model {
		tracker := ddp.NewTracker()
		show := demo.Cluster(hosts).Open(opening)
		for second := range 3 {
			tracker.Observe(show.Look(opening.Add(time.Duration(second) * time.Second))...)
		}
		return viewOf(Options{First: tracker.State()}, 200, 60)
	}
	memory, utilisation := chartTitles[0], chartTitles[1]
	wantOnScreen(t, viewOfHosts(33), memory, utilisation) // 256 ranks, as the last host never answers
	m := viewOfHosts(34)
	wantOnScreen(t, m, memory)
	wantOffScreen(t, m, utilisation)
	m.typeKeys("c")
	wantOnScreen(t, m, utilisation)
	wantOffScreen(t, m, memory)
}

func TestAProcessOutsideAnyJobShowsTheGPUsOfItsOwnHost(t *testing.T) {
	first, second := sim.NewNode("node1", opening, 2, sim.H100()), sim.NewNode("node2", opening, 2, sim.H100())
	second.Hold(second.Start(1, sim.Process{}), 1, 300).Kinds = sample.Graphics
	tracker := ddp.NewTracker()
	tracker.Observe(first.Sample(), second.Sample())
	wantOnScreen(t, viewOf(Options{First: tracker.State()}, 120, 40), "GPUs of node2")
}

// BenchmarkCluster times one second of watching many hosts: decoding each host's line, tracking, and a frame.
// It also reports the time to answer a key, the bytes that a host sends, and the memory in use.
func BenchmarkCluster(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(50)) // as the command sets it for the view
	for _, hosts := range []int{12, 128} {
		b.Run(fmt.Sprint(hosts, "hosts"), func(b *testing.B) {
			tracker := ddp.NewTracker()
			show := demo.Cluster(hosts).Open(opening)
			show.History(tracker.Observe)
			var wire bytes.Buffer
			encoder, decoder := recording.NewEncoder(&wire), recording.NewDecoder(&wire)
			m := viewOf(Options{}, 200, 60)
			now := opening
			sent := 0
			var keys time.Duration
			for b.Loop() {
				b.StopTimer()
				now = now.Add(time.Second)
				look := show.Look(now)
				for _, s := range look {
					if err := encoder.Encode(s); err != nil {
						b.Fatal(err)
					}
				}
				sent += wire.Len()
				b.StartTimer()
				for i := range look {
					look[i], _ = decoder.Next()
				}
				tracker.Observe(look...)
				m.Update(Update{State: tracker.State()})
				m.frame()
				b.StopTimer()
				began := time.Now()
				m.typeKeys("down")
				m.frame()
				keys += time.Since(began)
				b.StartTimer()
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(keys.Seconds()*1000/float64(b.N), "ms/key")
			b.ReportMetric(float64(sent)/float64(b.N*hosts), "B/s/host")
			b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
		})
	}
}
