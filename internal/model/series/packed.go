package series

import (
	"encoding/binary"
	"math/bits"
	"sort"
)

// packed holds buckets in time order, without loss, in about a quarter of their size. Each is written as
//
//	a head     one byte: whether a gap follows, the scale of the values, and their size
//	a gap      the seconds from the end of the bucket before, unless that is 1
//	a length   in seconds
//	values     the low, and then the rise to the high if there is one
//
// Each block counts its first gap from 0, so that reading can start at any. A block's unused end is zeros.
type packed struct {
	data []byte
	end  uint32 // the last second of the last bucket
}

const (
	blockBytes     = 256
	maxValuesBytes = 2 * binary.MaxVarintLen64
	maxTimesBytes  = 1 + 2*binary.MaxVarintLen32 // with the head

	// The parts of a head.
	gapBit     = 0x80
	scaleMask  = 0x60
	scaleShift = 5
	sizeMask   = 0x1f

	// Memory comes in pages, so values are kept in the greatest power of 1024 that divides them.
	bitsPerScale = 10
	maxScale     = scaleMask >> scaleShift
)

// record is a bucket whose values are still packed, since most are passed over or only moved.
type record struct {
	from, to uint32
	scale    byte
	values   []byte
}

// pack writes the bucket's values to a buffer.
func (b bucket) pack(buffer *[maxValuesBytes]byte) record {
	scale := min(bits.TrailingZeros64(uint64(b.low|b.high))/bitsPerScale, maxScale)
	shift := scale * bitsPerScale
	size := binary.PutUvarint(buffer[:], uint64(b.low)>>shift)
	if b.high != b.low {
		size += binary.PutUvarint(buffer[size:], uint64(b.high-b.low)>>shift)
	}
	return record{b.from, b.to, byte(scale), buffer[:size]}
}

func (r *record) unpack() Range {
	shift := r.scale * bitsPerScale
	low, size := binary.Uvarint(r.values)
	rise, _ := binary.Uvarint(r.values[size:]) // 0 if there is none
	return Range{int64(low << shift), int64((low + rise) << shift), true}
}

// with adds a bucket, as append does.
func (p packed) with(r *record) packed {
	data := p.data
	if free := blockBytes - len(data)%blockBytes; free < maxTimesBytes+len(r.values) {
		data = append(data, make([]byte, free)...)
	}
	gap := r.from - p.end
	if len(data)%blockBytes == 0 {
		gap = r.from
	}
	head := r.scale<<scaleShift | byte(len(r.values))
	if gap == 1 {
		data = append(data, head)
	} else {
		data = binary.AppendUvarint(append(data, head|gapBit), uint64(gap))
	}
	data = binary.AppendUvarint(data, uint64(r.to-r.from))
	return packed{append(data, r.values...), r.to}
}

// reader steps through packed buckets.
type reader struct {
	record
	data []byte
	at   int
}

// readFrom starts at the block that holds a Unix second, so some earlier buckets may come first.
func (p packed) readFrom(second int64) reader {
	laterBlocks := (len(p.data) - 1) / blockBytes
	block := sort.Search(laterBlocks, func(i int) bool {
		later := reader{data: p.data, at: (i + 1) * blockBytes}
		later.next()
		return int64(later.from) >= second
	})
	return reader{data: p.data, at: block * blockBytes}
}

func (r *reader) next() bool {
	if r.at >= len(r.data) {
		return false
	}
	if r.data[r.at] == 0 {
		r.at += blockBytes - r.at%blockBytes
	}
	if r.at%blockBytes == 0 {
		r.to = 0
	}
	head := r.data[r.at]
	r.at++
	r.from = r.to + 1
	if head&gapBit != 0 {
		r.from = r.to + r.seconds()
	}
	r.to = r.from + r.seconds()
	r.scale = head & scaleMask >> scaleShift
	r.values = r.data[r.at:][:head&sizeMask]
	r.at += len(r.values)
	return true
}

func (r *reader) seconds() uint32 {
	seconds, size := binary.Uvarint(r.data[r.at:])
	r.at += size
	return uint32(seconds)
}
