package metrics

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
)

const (
	maxConnections  = 256
	maxRequestBytes = 16 << 10
	requestTimeout  = 5 * time.Second
	responseTimeout = 10 * time.Second
	acceptRetry     = 100 * time.Millisecond
)

// Serve answers on the listener until the context ends, one request to a connection. It does without net/http, whose
// TLS and HTTP/2 would be 3 MiB of every command's resident memory.
func (e *Exporter) Serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	connections := make(chan struct{}, maxConnections)
	for {
		connection, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case err != nil: // out of descriptors, for now
			slog.Debug("metrics", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		connections <- struct{}{}
		crash.Go(func() {
			err := crash.Contain(func() { e.answer(connection) })
			slog.Debug("metrics", "from", connection.RemoteAddr(), "error", err)
			_ = connection.Close()
			<-connections
		})
	}
}

// answer drops the connection's errors: they are the client's.
func (e *Exporter) answer(connection net.Conn) {
	_ = connection.SetReadDeadline(time.Now().Add(requestTimeout))
	method, path, err := readRequest(connection)
	status, headers, body := "200 OK", "", ""
	switch {
	case err != nil:
		status = "400 Bad Request"
	case method != "GET" && method != "HEAD":
		status = "405 Method Not Allowed"
		headers = "Allow: GET, HEAD\r\n"
	case path == "/":
		status = "302 Found"
		headers = "Location: /metrics\r\n"
	case path == "/metrics":
		body = e.collect().text()
	default:
		status = "404 Not Found"
	}
	if body == "" {
		body = status + "\n"
	}
	headers += fmt.Sprintf("Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: %d\r\n", len(body))
	if method == "HEAD" {
		body = ""
	}
	_ = connection.SetWriteDeadline(time.Now().Add(responseTimeout))
	_, _ = fmt.Fprintf(connection, "HTTP/1.1 %s\r\n%sConnection: close\r\n\r\n%s", status, headers, body)
}

func readRequest(connection io.Reader) (method, path string, err error) {
	request := textproto.NewReader(bufio.NewReader(io.LimitReader(connection, maxRequestBytes)))
	line, err := request.ReadLine()
	if err != nil {
		return "", "", err
	}
	words := strings.Fields(line)
	if len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		return "", "", errors.New("not HTTP/1")
	}
	target, err := url.ParseRequestURI(words[1])
	if err != nil {
		return "", "", err
	}
	_, err = request.ReadMIMEHeader() // closing on unread headers would reset the connection
	return words[0], target.Path, err
}
