//go:build linux && cgo

package gpu

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/ddptop/ddptop/internal/model/opt"
	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	// nvlinkStatePeriod spaces the calls for the state of the links, which are one a link.
	nvlinkStatePeriod = 30 * time.Second
	// maxNVLinkBytesPerSecond is several times what all links of any card carry one way.
	maxNVLinkBytesPerSecond = 10e12
	allLinks                = math.MaxUint32 // as a field's scope
)

// The calls, as a trace names them. One function serves several, which may differ much in cost.
const (
	fieldsSymbol      = "nvmlDeviceGetFieldValues"
	stateSymbol       = "nvmlDeviceGetNvLinkState"
	linkCountCall     = fieldsSymbol + ", NVLink count"
	nvlinkTrafficCall = fieldsSymbol + ", NVLink traffic"
	pcieTrafficCall   = fieldsSymbol + ", PCIe traffic"
)

// NVLinkReaders returns a function for each GPU of the last Read, or nil for one that did not answer. It gives the
// card's NVLinks and, from the second call on, their bytes a second. It can block for minutes on a bad link, so it is
// made to run in another goroutine, beside Read and one call at a time. Its calls are announced to begin, if that is
// not nil, and never to the Driver's Trace.
func (d *Driver) NVLinkReaders(begin func(symbol string) func(outcome string)) []func() (sample.NVLinks, opt.Value[int64]) {
	functions := make([]func() (sample.NVLinks, opt.Value[int64]), len(d.cards))
	for i, r := range d.linkReaders(begin) {
		if r != nil {
			functions[i] = r.readNVLinksAndRate
		}
	}
	return functions
}

func (d *Driver) linkReaders(begin func(symbol string) func(outcome string)) []*linkReader {
	readers := make([]*linkReader, len(d.cards))
	for i, c := range d.cards {
		if c.answered && c.links == nil {
			c.links = newLinkReader(c, &d.session, begin)
		}
		readers[i] = c.links
	}
	return readers
}

// linkReader lasts as long as its handle, so no rate spans a reset of the card or a reload of the driver.
type linkReader struct {
	library *library // its own, which knows all its symbols and so is never written to
	session *sync.RWMutex
	device  nvml.Device
	void    atomic.Bool // set once the handle is no longer good

	// These belong to the goroutine that reads PCIe traffic, and the rest to the one that reads NVLinks.
	pcie          pcieMeter
	noPCIeTraffic bool

	nvlinks   sample.NVLinks
	linkCount int
	upLinks   []uint32
	statesAt  time.Time
	noNVLinks bool
	// nvlinkKinds are those that the card has not refused.
	nvlinkKinds []nvlinkKind
	nvlink      counters
}

// nvlinkKind is a pair of fields that count NVLink traffic.
type nvlinkKind struct {
	sent, received uint32
	bytesPerCount  float64
	perLink        bool
}

func newLinkReader(c *card, session *sync.RWMutex, begin func(symbol string) func(outcome string)) *linkReader {
	hasFields := c.library.has(fieldsSymbol)
	symbols := map[string]bool{
		stateSymbol: c.library.has(stateSymbol), linkCountCall: hasFields, nvlinkTrafficCall: hasFields, pcieTrafficCall: hasFields,
	}
	return &linkReader{
		library: &library{symbols: symbols, outcomes: map[nvml.Return]string{}, trace: begin},
		session: session, device: c.device,
		pcie: pcieMeter{maxBytesPerSecond: maxPCIeBytesPerSecond(c.pcie)},
		nvlinkKinds: []nvlinkKind{
			{nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, 1024, false},
			{nvml.FI_DEV_NVLINK_COUNT_XMIT_BYTES, nvml.FI_DEV_NVLINK_COUNT_RCV_BYTES, 1, true}, // NVLink 5
		},
	}
}

func (r *linkReader) readNVLinksAndRate() (sample.NVLinks, opt.Value[int64]) {
	r.session.RLock()
	defer r.session.RUnlock()
	if r.void.Load() {
		return sample.NVLinks{}, opt.Value[int64]{}
	}
	r.readNVLinks()
	return r.nvlinks, r.nvlinkRate()
}

// isLacking is true of the answers that asking again would not change. An old driver finds a new field invalid.
func isLacking(code nvml.Return) bool {
	return code == nvml.ERROR_NOT_SUPPORTED || code == nvml.ERROR_FUNCTION_NOT_FOUND || code == nvml.ERROR_INVALID_ARGUMENT
}

func (r *linkReader) readNVLinks() {
	if r.noNVLinks || r.nvlinks.Count.Known() && time.Since(r.statesAt) < nvlinkStatePeriod {
		return
	}
	wereUp := r.upLinks
	links, code := r.askNVLinks()
	if !slices.Equal(wereUp, r.upLinks) { // the counters would be summed over other links
		r.nvlink = counters{}
	}
	r.nvlinks = links
	r.statesAt = time.Now()
	r.noNVLinks = code == nvml.SUCCESS && r.linkCount == 0
}

func (r *linkReader) askNVLinks() (sample.NVLinks, nvml.Return) {
	limit := r.linkCount
	if limit == 0 {
		limit = nvml.NVLINK_MAX_LINKS // the driver's count is not trusted to include links that are down
		if count, code := r.readFields(linkCountCall, []nvml.FieldValue{{FieldId: nvml.FI_DEV_NVLINK_LINK_COUNT}}); code == nvml.SUCCESS {
			r.linkCount = int(min(count.values[0], nvml.NVLINK_MAX_LINKS))
		}
	}
	answered := 0
	r.upLinks = nil
	for link := range limit {
		state, code := call(r.library, stateSymbol, func() (nvml.EnableState, nvml.Return) { return r.device.GetNvLinkState(link) })
		if code == nvml.ERROR_NOT_SUPPORTED && max(r.linkCount, answered) > 0 { // on a card with links, a later one may answer
			continue
		}
		if isLacking(code) {
			break
		}
		if code != nvml.SUCCESS {
			return sample.NVLinks{}, code
		}
		answered = link + 1
		if state != nvml.FEATURE_DISABLED {
			r.upLinks = append(r.upLinks, uint32(link))
		}
	}
	r.linkCount = max(r.linkCount, answered)
	return sample.NVLinks{Up: opt.If(len(r.upLinks), answered > 0), Count: opt.If(r.linkCount, r.linkCount > 0)}, nvml.SUCCESS
}

func (r *linkReader) nvlinkRate() opt.Value[int64] {
	before := r.nvlink
	r.nvlink = counters{}
	for r.nvlinks.Up.Or(0) > 0 && len(r.nvlinkKinds) > 0 {
		kind := r.nvlinkKinds[0]
		after, code := r.readFields(nvlinkTrafficCall, kind.fields(r.upLinks))
		if !isLacking(code) {
			r.nvlink = after
			return scale{bytesPerCount: kind.bytesPerCount, maxBytesPerSecond: maxNVLinkBytesPerSecond, wrapsAt32Bits: after.narrow}.rate(before, after)
		}
		if len(before.values) > 0 { // they answered before, so a link has just gone down
			r.statesAt = time.Time{}
			break
		}
		r.nvlinkKinds = r.nvlinkKinds[1:]
	}
	return opt.Value[int64]{}
}

func (k nvlinkKind) fields(upLinks []uint32) []nvml.FieldValue {
	scopes := []uint32{allLinks}
	if k.perLink {
		scopes = upLinks
	}
	var fields []nvml.FieldValue
	for _, scope := range scopes {
		fields = append(fields, nvml.FieldValue{FieldId: k.sent, ScopeId: scope}, nvml.FieldValue{FieldId: k.received, ScopeId: scope})
	}
	return fields
}

// readFields gives all of the fields or none, since a part of a sum would pass for the whole.
func (r *linkReader) readFields(name string, fields []nvml.FieldValue) (counters, nvml.Return) {
	return call(r.library, name, func() (counters, nvml.Return) {
		reading := counters{asked: time.Now()}
		code := r.device.GetFieldValues(fields)
		reading.answered = time.Now()
		if code != nvml.SUCCESS {
			return counters{}, code
		}
		for _, field := range fields {
			value, code := wholeNumber(field)
			if code != nvml.SUCCESS {
				return counters{}, code
			}
			reading.values = append(reading.values, value)
			reading.narrow = reading.narrow || nvml.ValueType(field.ValueType) == nvml.VALUE_TYPE_UNSIGNED_INT
		}
		return reading, code
	})
}
