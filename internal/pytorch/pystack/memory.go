package pystack

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"
)

// blockBytes divides every page size, so a block is either mapped whole or not at all.
const blockBytes = 1024

type block = [blockBytes]byte

// blocks are shared by all Readers, so that memory does not grow with the number of ranks.
var blocks = sync.Pool{New: func() any { return new(block) }}

// memory reads another process's, and each block of it only once in a read. Its first error stays, and zeros
// follow, so that the steps of a walk need not hand errors up. Both architectures are little-endian and 64-bit.
type memory struct {
	process io.ReaderAt
	read    map[uint64]*block // by address
	err     error
}

func (m *memory) begin() {
	m.err = nil
	if m.read == nil {
		m.read = map[uint64]*block{}
	}
}

func (m *memory) end() {
	for _, b := range m.read {
		blocks.Put(b)
	}
	clear(m.read)
}

func (m *memory) fail(err error) { m.err = cmp.Or(m.err, err) }

// readInto keeps the process's own errors, such as a refusal. An address that is not mapped means a torn read.
func (m *memory) readInto(into []byte, address uint64) {
	if m.err != nil || address > math.MaxInt64-uint64(len(into)) {
		m.fail(ErrTorn)
		return
	}
	_, err := m.process.ReadAt(into, int64(address))
	if errors.Is(err, io.EOF) {
		err = ErrTorn
	}
	m.fail(err)
}

// aligned returns the bytes of one field, which lies at a multiple of its size and so within one block.
func (m *memory) aligned(address, size uint64) []byte {
	if m.err != nil || address%size != 0 {
		m.fail(ErrTorn)
		return make([]byte, size)
	}
	within := address % blockBytes
	start := address - within
	if m.read[start] == nil {
		m.read[start] = blocks.Get().(*block)
		m.readInto(m.read[start][:], start)
	}
	if m.err != nil {
		return make([]byte, size)
	}
	return m.read[start][within : within+size]
}

func (m *memory) byte(address uint64) byte { return m.aligned(address, 1)[0] }

func (m *memory) int32(address uint64) int32 {
	return int32(binary.LittleEndian.Uint32(m.aligned(address, 4)))
}

func (m *memory) word(address uint64) uint64 {
	return binary.LittleEndian.Uint64(m.aligned(address, 8))
}

func (m *memory) bytes(address, count, maxCount uint64) []byte {
	if count > maxCount {
		m.fail(ErrTorn)
	}
	if m.err != nil || count == 0 {
		return nil
	}
	data := make([]byte, count)
	m.readInto(data, address)
	return data
}
