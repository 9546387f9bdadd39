package metrics

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

// scrape gives the values of a host with one GPU and one job, by name. It leaves out the two that are always there.
func scrape(gpu sample.GPU, job state.Job) map[string]float64 {
	e := New(time.Hour)
	e.Update(&state.State{Time: time.Now(), Hosts: []state.Host{{GPUs: []state.GPU{{GPU: gpu}}}}, Jobs: []state.Job{job}})
	values := map[string]float64{}
	for gauge, series := range e.collect() {
		for _, value := range series {
			values[strings.TrimPrefix(gauge.Name, "ddptop_")] = value
		}
	}
	delete(values, "sample_age_seconds")
	delete(values, "job_info")
	return values
}

func TestFactsAreInBaseUnits(t *testing.T) {
	gpu := sample.GPU{
		PowerCapMilliW: opt.Of(700_000), NVLinks: sample.NVLinks{Up: opt.Of(0), Count: opt.Of(18)},
		PCIe: sample.PCIeLink{Generation: opt.Of(4), MaxGeneration: opt.Of(5), Width: opt.Of(8), MaxWidth: opt.Of(16)},
	}
	var rank state.Rank
	rank.CPULimit = sample.CPULimit{Affinity: sample.ParseCPUSet("0-3"), QuotaPercent: opt.Of(250)}
	printed := sample.Progress{Epochs: opt.Of(10), Steps: opt.Of(900), Loss: opt.Of(2.5), At: time.Unix(1772488800, 5e8)}
	job := state.Job{
		Progress: opt.Of(state.Progress{Progress: printed, Left: opt.Of(time.Hour)}),
		Energy:   state.Energy{Joules: 6100, GPUSeconds: 10}, Ranks: []state.Rank{rank},
	}
	want := map[string]float64{
		"gpu_up": 1, "gpu_power_limit_watts": 700, "gpu_nvlinks_up": 0, "gpu_nvlinks": 18,
		"gpu_pcie_generation": 4, "gpu_pcie_max_generation": 5, "gpu_pcie_width": 8, "gpu_pcie_max_width": 16,
		"job_epochs": 10, "job_steps": 900, "job_loss": 2.5, "job_remaining_seconds": 3600,
		"job_progress_timestamp_seconds": 1772488800.5, "job_energy_joules": 6100, "rank_cpu_allowed_ratio": 2.5,
	}
	if got := scrape(gpu, job); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAJobThatIsNotMovingHasNoTimeLeft(t *testing.T) {
	job := state.Job{Progress: opt.Of(state.Progress{Left: opt.Of(time.Hour)}), Ranks: []state.Rank{{Gone: true}}}
	if left, served := scrape(sample.GPU{}, job)["job_remaining_seconds"]; served {
		t.Errorf("it has %v s left", left)
	}
}

func TestUnknownIsAbsent(t *testing.T) {
	if got := scrape(sample.GPU{Denied: true}, state.Job{Ranks: []state.Rank{{}}}); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestEachMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/prometheus.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, gauge := range New(time.Second).Gauges() {
		if !strings.Contains(string(page), "`"+gauge.Name+"`") {
			t.Errorf("docs/prometheus.md lacks %s", gauge.Name)
		}
	}
}
