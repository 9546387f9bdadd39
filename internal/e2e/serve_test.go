package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

// awaitPage returns a page once it holds a phrase, or lacks it.
func awaitPage(t *testing.T, address, phrase string, present bool) (page string) {
	t.Helper()
	testnode.Eventually(t, func() error {
		response, err := http.Get(address)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		page = string(body)
		if err == nil && strings.Contains(page, phrase) != present {
			err = fmt.Errorf("%q should be there: %v\n%s", phrase, present, page)
		}
		return err
	})
	return page
}

func serve(t *testing.T, node *testnode.Node) (address string) {
	t.Helper()
	port := freePort(t)
	background(t, node.Command("serve", "--interval=0.1", fmt.Sprint("--listen=", port)))
	return fmt.Sprint("127.0.0.1:", port)
}

func TestMetricsFollowJobsAndNeverWaitForTheDriver(t *testing.T) {
	t.Parallel()
	node, job := healthyJob(t, 2)
	node.Leak(job.Children)
	node.GPUs = append(node.GPUs, testnode.GPU{State: testnode.Lost})
	id := node.Look().Jobs[0].ID
	metrics := "http://" + serve(t, node) + "/metrics"
	page := awaitPage(t, metrics, "ddptop_job_info", true)
	for phrase, present := range map[string]bool{
		`ddptop_rank_stray_bytes{job_id="` + id + `",rank="1"} 5.4525952e+08`:    true,
		`ddptop_findings{job_id="` + id + `",kind="stray",severity="warning"} 1`: true,
		`ddptop_gpu_up{gpu="2",uuid=""} 0`:                                       true,
		`ddptop_gpu_memory_used_bytes{gpu="2"`:                                   false,
		`pid`:                                                                    false,
	} {
		expect(t, phrase, strings.Contains(page, phrase), present)
	}
	node.Exit(0, job.Tree()...)
	awaitPage(t, metrics, id, false)
	node.GPUs[0].State = testnode.Hung
	node.Publish()
	awaitPage(t, metrics, "\nddptop_sample_age_seconds 0", false)
}

func TestALossOfNaNHasNoSeries(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	job := node.StartInShell(`"$@" 2>>log`, testnode.Torchrun(1, "train.py"))
	node.Place(job.Children, 20000)
	node.Print(job.Children[0], "epoch 2/10 step 6/900 loss 2.5\n")
	metrics := "http://" + serve(t, node) + "/metrics"
	awaitPage(t, metrics, "ddptop_job_loss{", true)
	node.Print(job.Children[0], "epoch 2/10 step 7/900 loss nan\n")
	expectText(t, awaitPage(t, metrics, "ddptop_job_loss{", false), "ddptop_job_step{")
}

const alertRules = "../../docs/prometheus/alerts.yml"

// startPrometheus returns the address of a real one that scrapes a target and has the alert rules.
func startPrometheus(t *testing.T, target string) string {
	t.Helper()
	rules, _ := filepath.Abs(alertRules)
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", freePort(t))
	config := write(t, filepath.Join(dir, "prometheus.yml"), fmt.Sprintf("global: {scrape_interval: 2s, evaluation_interval: 1s}\n"+
		"rule_files: [%s]\nscrape_configs: [{job_name: ddptop, static_configs: [{targets: [%q]}]}]\n", rules, target), 0o600)
	background(t, exec.Command(testnode.Need(t, "prometheus"),
		"--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address))
	return address
}

func TestRealPrometheus(t *testing.T) {
	t.Parallel()
	promtool := testnode.Need(t, "promtool")
	node, job := healthyJob(t, 2)
	node.Leak(job.Children)
	target := serve(t, node)
	lint := exec.Command(promtool, "check", "metrics")
	lint.Stdin = strings.NewReader(awaitPage(t, "http://"+target+"/metrics", "ddptop_findings", true))
	output(t, lint)
	output(t, exec.Command(promtool, "check", "rules", alertRules))
	output(t, exec.Command(promtool, "test", "rules", "../../docs/prometheus/alerts_test.yml"))

	address := startPrometheus(t, target)
	query := "http://" + address + "/api/v1/query?query="
	awaitPage(t, query+url.QueryEscape("sum(ddptop_rank_memory_bytes) / 2^20"), `"40000"`, true)
	awaitPage(t, query+url.QueryEscape(`ALERTS{kind="stray"}`), "TrainingWarning", true)
}
