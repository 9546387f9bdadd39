package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ddptop/ddptop/internal/e2e/testnode"
)

func TestRecordWaitsForOnEnd(t *testing.T) {
	t.Parallel()
	node := testnode.New(t, 1)
	lone := node.Start(testnode.Python("lone.py"))
	node.Hold(lone.PID, 0, 10240)
	cmd := startInGroup(t, node, node.Command("record", "--interval=0.1", "--until-ended", "--on-end", "sleep 1.5; cat >>told"), "log")
	awaitRecorded(t, node, "lone.py")
	node.Kill(lone)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	told, _ := os.ReadFile(filepath.Join(node.Dir, "told"))
	expectText(t, string(told), "lone.py", `"state":"ended"`)
	expect(t, "lines", strings.Count(string(told), "\n"), 1)
}

func TestTheManualsRecipesKeepTextAsText(t *testing.T) {
	t.Parallel()
	testnode.Need(t, "jq")
	testnode.Need(t, "curl")
	manual, err := os.ReadFile("../../docs/run.md")
	if err != nil {
		t.Fatal(err)
	}
	bodies := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer server.Close()
	node := testnode.New(t, 1)
	node.Env = append(node.Env, "NTFY_URL="+server.URL, "SLACK_URL="+server.URL)
	const text = `$(touch ran) "<!channel>" & '`
	for _, recipe := range regexp.MustCompile(`--on-end '(.*)' --`).FindAllSubmatch(manual, -1) {
		expect(t, "the result", node.Run("run", "--on-end", string(recipe[1]), "--", "false", text), testnode.Result{Code: 1})
	}
	if len(bodies) != 2 {
		t.Fatalf("%d messages came", len(bodies))
	}
	expect(t, "ntfy's message", <-bodies, "exception: false "+text+"\n")
	var slack struct{ Text string }
	if err := json.Unmarshal([]byte(<-bodies), &slack); err != nil {
		t.Fatal(err)
	}
	expect(t, "Slack's message", slack.Text, `exception: false $(touch ran) "&lt;!channel&gt;" &amp; '`)
}
