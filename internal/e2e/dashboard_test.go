package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
	Panels []struct {
		Title, Type string
		Targets     []struct{ Expr, LegendFormat string }
	}
}

// ask returns the data of an answer from Prometheus's API.
func ask[T any](address, path string, parameters url.Values) (data T, err error) {
	response, err := http.Get("http://" + address + "/api/v1/" + path + "?" + parameters.Encode())
	if err != nil {
		return data, err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		Data  T
		Error string
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		return data, fmt.Errorf("%v: %s", parameters, fmt.Sprint(answer.Error, " ", err))
	}
	return answer.Data, nil
}

// awaitOption returns the first choice that Grafana would offer for a variable.
func awaitOption(t *testing.T, address, query string) (option string) {
	t.Helper()
	parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(query)
	if parts == nil {
		t.Fatalf("%s is no label_values query", query)
	}
	testnode.Eventually(t, func() error {
		options, err := ask[[]string](address, "label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}})
		if len(options) == 0 {
			return fmt.Errorf("no choice for %s: %w", query, err)
		}
		option = options[0]
		return nil
	})
	return option
}

// awaitSeries waits until a query has a series, with each label that its legend names.
func awaitSeries(t *testing.T, address, query, legend string) {
	t.Helper()
	type vector struct {
		Result []struct{ Metric map[string]string }
	}
	testnode.Eventually(t, func() error {
		data, err := ask[vector](address, "query", url.Values{"query": {query}})
		if len(data.Result) == 0 {
			return fmt.Errorf("no data for %s: %w", query, err)
		}
		for _, label := range regexp.MustCompile(`\{\{(\w+)\}\}`).FindAllStringSubmatch(legend, -1) {
			if labels := data.Result[0].Metric; labels[label[1]] == "" {
				return fmt.Errorf("%s gives %v, which does not fill %q", query, labels, legend)
			}
		}
		return nil
	})
}

func TestEveryQueryOfTheDashboardHasData(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../docs/prometheus/dashboard.json")
	if err != nil {
		t.Fatal(err)
	}
	var board dashboard
	if err := json.Unmarshal(text, &board); err != nil {
		t.Fatal(err)
	}
	node := testnode.New(t, 2)
	for i := range node.GPUs {
		node.GPUs[i].Links = testnode.Links{PCIeMBps: 300, WidePCIeCounters: true, NVLinks: 18, NVLinkMBps: 20_000}
	}
	job := node.StartInShell(`"$@" 2>>log`, testnode.Torchrun(2, "train.py"))
	node.Place(job.Children, 20000)
	node.Leak(job.Children)
	for _, step := range []int{6, 7} {
		node.Print(job.Children[0], fmt.Sprintf("Epoch 2/10:   1%%|          | %d/900 [00:14<29:46,  2.00s/it, loss=2.5]\n", step))
	}
	address := startPrometheus(t, serve(t, node))

	var all, chosen []string // each variable's name and value
	for _, variable := range board.Templating.List {
		if variable.Type == "query" {
			awaitOption(t, address, strings.NewReplacer(all...).Replace(variable.Query))
			option := awaitOption(t, address, strings.NewReplacer(chosen...).Replace(variable.Query))
			all = append(all, "$"+variable.Name, variable.AllValue)
			chosen = append(chosen, "$"+variable.Name, option)
		}
	}
	queries := 0
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			awaitSeries(t, address, strings.NewReplacer(all...).Replace(target.Expr), target.LegendFormat)
			awaitSeries(t, address, strings.NewReplacer(chosen...).Replace(target.Expr), target.LegendFormat)
			queries++
		}
	}
	expect(t, "queries tried", queries, strings.Count(string(text), `"expr"`))
}
