package free

import (
	"strings"
	"testing"
	"time"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/model/state"
)

var start = time.Date(2026, 3, 2, 22, 0, 0, 0, time.UTC)

const cardBytes = 24 * sample.GiB

func hold(g *state.GPU, mib int64, kinds sample.Kinds) {
	bytes := mib * sample.MiB
	g.Memory = sample.Memory{TotalBytes: opt.Of[int64](cardBytes), UsedBytes: opt.Of(bytes), FreeBytes: opt.Of(cardBytes - bytes)}
	g.Rows = nil
	if mib > 0 {
		g.Rows = []sample.Row{{PID: 7, Kinds: kinds, Bytes: opt.Of(bytes)}}
	}
}

// host has a full card, a desktop's, a lightly used one and an empty one.
func host() (*state.State, []state.GPU) {
	cards := make([]state.GPU, 4)
	for i := range cards {
		cards[i].GPU = sample.GPU{Index: i, UUID: "GPU-" + string(rune('a'+i)), Name: "RTX 4090"}
	}
	hold(&cards[0], 20000, sample.Compute)
	hold(&cards[1], 8, sample.Graphics)
	hold(&cards[2], 3000, sample.Compute)
	hold(&cards[3], 0, sample.Compute)
	return &state.State{Hosts: []state.Host{{GPUs: cards}}}, cards
}

func pickerIn(env string, request Request) *Picker {
	return NewPicker(request, func(name string) (string, bool) {
		for entry := range strings.FieldsSeq(env) {
			if value, found := strings.CutPrefix(entry, name+"="); found {
				return value, true
			}
		}
		return "", false
	})
}

func outline(a Answer) string {
	text := a.Devices
	if a.Shortage != "" {
		_, text, _ = strings.Cut(a.Shortage, ": ")
	}
	if a.Hopeless {
		text = "never: " + text
	}
	if a.Assumption != "" {
		text += " (assumed)"
	}
	return text
}

func TestPick(t *testing.T) {
	const visible = "CUDA_VISIBLE_DEVICES="
	one, two := Request{Count: 1}, Request{Count: 2}
	roomy := Request{Count: 1, FreeBytes: 16 * sample.GiB, IDs: []string{"3"}}
	unlike := func(_ *state.State, g []state.GPU) { g[0].Name = "GTX 1080" }
	lost := func(_ *state.State, g []state.GPU) { g[3].GPU = sample.GPU{Index: 3, Err: "lost"} }
	denied := func(_ *state.State, g []state.GPU) { g[2].GPU = sample.GPU{Index: 2, Denied: true} }
	fault := func(severity state.Severity) func(*state.State, []state.GPU) {
		return func(s *state.State, _ []state.GPU) {
			s.Findings = []state.Finding{{Traits: state.Traits{OfGPU: true}, Severity: severity, Where: []state.Place{{GPU: opt.Of(3)}}}}
		}
	}
	for _, c := range []struct {
		env     string
		request Request
		change  func(*state.State, []state.GPU)
		want    string
	}{
		{"", one, nil, "3"},
		{"", two, nil, "1,3"},
		{"", Request{Count: 3}, nil, "GPUs 1, 3 are free; GPUs 0, 2 are in use"},
		{"", Request{Count: 3, FreeBytes: 16 * sample.GiB}, nil, "1,2,3"},
		{"", Request{Count: 5}, nil, "never: this host has 4; GPUs 1, 3 are free; GPUs 0, 2 are in use"},
		{"", Request{Count: 1, FreeBytes: 25 * sample.GiB}, nil, "never: GPUs 0-3 are too small"},
		{"", Request{Count: 1, IDs: []string{"0", "GPU-b"}}, nil, "1"},
		{visible + "2,1", one, nil, "1"},
		{visible + "3,1", two, nil, "1,3"},
		{visible + "GPU-b,GPU-c", one, nil, "1"},
		{visible + "1,-1,3", one, nil, "1"},
		{visible, one, nil, `never: CUDA_VISIBLE_DEVICES="" leaves 0`},
		{visible + "-1", one, nil, `never: CUDA_VISIBLE_DEVICES="-1" leaves 0`},
		{visible + "1", roomy, nil, `never: CUDA_VISIBLE_DEVICES="1" and -i leave 0`},
		{"", two, unlike, "GPU-b,GPU-d"},
		{visible + "1,2", one, unlike, "GPU-b (assumed)"},
		{visible + "0,1,2,3", one, unlike, "GPU-d"},
		{visible + "GPU-b", one, unlike, "GPU-b"},
		{visible + "1,2 CUDA_DEVICE_ORDER=PCI_BUS_ID", one, unlike, "GPU-b"},
		{"", one, lost, "1"},
		{"", Request{Count: 1, FreeBytes: 25 * sample.GiB}, lost, "never: GPU 3 is unreadable; GPUs 0-2 are too small"},
		{"", roomy, lost, "GPU 3 is unreadable"},
		{"", one, fault(state.Critical), "1"},
		{"", roomy, fault(state.Critical), "GPU 3 is faulty"},
		{"", one, fault(state.Warning), "3"},
		{"", one, denied, "GPU-d"},
		{"", Request{Count: 1, IDs: []string{"1", "2"}}, denied, "1"},
		{"", Request{Count: 1, IDs: []string{"2"}}, denied, "never: GPU 2 is closed to you"},
		{"", roomy, func(_ *state.State, g []state.GPU) { g[3].Instances = []sample.Instance{{ID: 1}} }, "never: GPU 3 is split by MIG"},
		{"", one, func(_ *state.State, g []state.GPU) { g[3].RowsUnavailable = true }, "1"},
		{"", one, func(_ *state.State, g []state.GPU) { g[3].UsedBytes = opt.Of[int64](sample.GiB) }, "1"},
	} {
		s, cards := host()
		if c.change != nil {
			c.change(s, cards)
		}
		if got := outline(pickerIn(c.env, c.request).Pick(s, start)); got != c.want {
			t.Errorf("%q %+v: got %q, want %q", c.env, c.request, got, c.want)
		}
	}
}

func TestACardMustStayFreeInSight(t *testing.T) {
	s, cards := host()
	picker := pickerIn("", Request{Count: 1, IDs: []string{"3"}, Settles: true})
	expect := func(second int, want string) {
		t.Helper()
		if got := picker.Pick(s, start.Add(time.Duration(second)*time.Second)).Devices; got != want {
			t.Errorf("after %d s: got %q, want %q", second, got, want)
		}
	}
	expect(0, "")
	hold(&cards[3], 500, sample.Compute)
	expect(3, "")
	hold(&cards[3], 0, sample.Compute)
	expect(6, "")
	picker.Forget()
	expect(20, "")
	expect(24, "")
	expect(25, "3")
}

func TestABusyCardIsGivenOnlyIfNothingIsOnIt(t *testing.T) {
	for unlistedMiB, want := range map[int64]string{0: "3", 100: "GPU 3 is in use"} {
		s, cards := host()
		hold(&cards[3], unlistedMiB, sample.Compute)
		cards[3].Rows = nil
		cards[3].UtilPercent = opt.Of(97)
		if got := outline(pickerIn("", Request{Count: 1, IDs: []string{"3"}}).Pick(s, start)); got != want {
			t.Errorf("%d MiB: got %q, want %q", unlistedMiB, got, want)
		}
	}
}
