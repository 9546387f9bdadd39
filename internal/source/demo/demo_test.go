package demo

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/ddp"
	"github.com/ddptop/ddptop/internal/model/state"
	"github.com/ddptop/ddptop/internal/text/humanize"
)

func TestScenesNameTheirLinesAndKeepToThem(t *testing.T) {
	for name, want := range map[string]struct {
		findings int
		says     string
		mostlyAt string // of rank 1
	}{
		"healthy":   {0, "", "pretrain.py:131"},
		"overview":  {2, "Ranks 1-5 opened GPU 0 at or near train.py:52, in a barrier.", "train.py:131"},
		"strays":    {1, "Ranks 1-7 opened GPU 0 at or near monotonic_align/__init__.py:4, while importing it.", "train_ms.py:131"},
		"imbalance": {1, "It rose at or near model.py:84.", "train.py:131"},
		"straggler": {1, "at augment.py:57 in warp, where its peers spend none", "augment.py:57"},
		"starved":   {1, "waiting for data, mostly at dataset.py:31 in decode", "dataset.py:31"},
		"hang":      {1, "rank 2 is at dataset.py:22 in read_clip, loading data", "train.py:131"},
	} {
		t.Run(name, func(t *testing.T) {
			scene, err := Find(name)
			if err != nil {
				t.Fatal(err)
			}
			opening := time.Date(2026, 3, 2, 6, 9, 0, 0, time.UTC)
			tracker := ddp.NewTracker()
			show := scene.Open(opening)
			show.History(tracker.Observe)
			for second := range 120 {
				tracker.Observe(show.Look(opening.Add(time.Duration(second) * time.Second))...)
				s := tracker.State()
				var said []string
				for _, f := range s.Findings {
					said = append(said, f.Summary)
				}
				if len(said) != want.findings || !strings.Contains(strings.Join(said, " "), want.says) {
					t.Fatalf("after %d s it says %q", second, said)
				}
				if got := humanize.Site(s.Jobs[0].Ranks[1].MostlyAt().Or(state.Site{})); got != want.mostlyAt {
					t.Fatalf("after %d s rank 1 is mostly at %s", second, got)
				}
			}
		})
	}
}
