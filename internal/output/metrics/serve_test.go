package metrics

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestRequestsGetTheirStatus(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = New(time.Second).Serve(t.Context(), listener) }()
	dial := func() net.Conn {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = connection.Close() })
		return connection
	}
	dial() // a silent client holds up no other
	for _, c := range []struct {
		line   string
		status int
		body   string
	}{
		{"GET /metrics HTTP/1.1", 200, "\nddptop_sample_age_seconds "},
		{"GET http://node/metrics?x=1 HTTP/1.0", 200, "# TYPE ddptop_sample_age_seconds gauge\n"},
		{"HEAD /metrics HTTP/1.1", 200, ""},
		{"GET / HTTP/1.1", 302, "Found"},
		{"GET /other HTTP/1.1", 404, "Not Found"},
		{"POST /metrics HTTP/1.1", 405, "Not Allowed"},
		{"hello", 400, "Bad Request"},
	} {
		connection := dial()
		_, _ = io.WriteString(connection, c.line+"\r\nHost: node\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(connection), &http.Request{Method: strings.Fields(c.line)[0]})
		if err != nil {
			t.Fatal(c.line, err)
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil || response.StatusCode != c.status || !strings.Contains(string(body), c.body) {
			t.Errorf("%s: %d %q %v", c.line, response.StatusCode, body, err)
		}
	}
}

func TestAnEndlessRequestIsRefused(t *testing.T) {
	request := "GET /metrics HTTP/1.1\r\n" + strings.Repeat("A: b\r\n", maxRequestBytes) + "\r\n"
	if _, _, err := readRequest(strings.NewReader(request)); err == nil {
		t.Error("it was read whole")
	}
}

func TestLabelsStayText(t *testing.T) {
	out := gauges{}
	gauge := describe("x", `A\B.`, "user", "gpu")
	out.set(gauge, 8.5e10, "a\"} 1\nb\\\xff", "1")
	out.set(gauge, 0.5, "", "0")
	want := `# HELP ddptop_x A\\B.
# TYPE ddptop_x gauge
ddptop_x{gpu="0",user=""} 0.5
ddptop_x{gpu="1",user="a\"} 1\nb\\` + "\uFFFD" + `"} 8.5e+10
`
	if got := out.text(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
