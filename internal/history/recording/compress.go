package recording

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/ddptop/ddptop/internal/model/sample"
)

const (
	looksPerFrame = 60
	// A small window keeps the recorder light. A sample is most like the ones just before it anyway.
	windowBytes = 32 << 10

	maxWindowBytes = 64 << 20
	// Past freeBytes, input may expand this many times at most. Real logs expand by less than a hundred.
	freeBytes    = 64 << 20
	maxExpansion = 400
)

// Writer writes a recording in zstd frames. Each look reaches w before Write returns, so that a kill loses nothing.
type Writer struct {
	w       io.Writer
	zstd    *zstd.Encoder
	encoder *Encoder
	looks   int
}

// NewWriter starts a recording. Never append to an old one: a torn tail would hide all that follows it.
func NewWriter(w io.Writer) *Writer {
	compressor, _ := zstd.NewWriter(w, // it fails only on bad options
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(windowBytes),
		zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	return &Writer{w: w, zstd: compressor, encoder: NewEncoder(compressor)}
}

// Write records one look.
func (w *Writer) Write(samples ...sample.Sample) error {
	for _, s := range samples {
		if err := w.encoder.Encode(s); err != nil {
			return err
		}
	}
	w.looks++
	if w.looks < looksPerFrame {
		return w.zstd.Flush()
	}
	return w.Close()
}

// Close ends the open frame, and leaves the underlying writer open.
func (w *Writer) Close() error {
	if w.looks == 0 {
		return nil
	}
	err := w.zstd.Close()
	w.looks = 0
	w.zstd.Reset(w.w)
	return err
}

// NewPacker returns a compressor for a recording that is written in one go. It packs better than a Writer.
func NewPacker(w io.Writer) io.WriteCloser {
	const packerWindowBytes = 256 << 10
	compressor, _ := zstd.NewWriter(w, // it fails only on bad options
		zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithWindowSize(packerWindowBytes),
		zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
	return compressor
}

// Unpack undoes zstd or gzip, telling them by content, and reports whether a recording is inside.
func Unpack(r io.Reader) (content io.Reader, isRecording bool, err error) {
	packed := &countingReader{r: r}
	buffered := bufio.NewReader(packed)
	magic, _ := buffered.Peek(4)
	var unpacked io.Reader
	switch {
	case bytes.HasPrefix(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		// With a concurrency of 1 it starts no goroutine, and so needs no Close.
		unpacked, err = zstd.NewReader(buffered,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(maxWindowBytes))
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		unpacked, err = gzip.NewReader(buffered)
	}
	if err != nil {
		return nil, false, err
	}
	if unpacked != nil {
		buffered = bufio.NewReader(&boundedReader{r: unpacked, packed: packed})
	}
	start, err := buffered.Peek(len(Marker) + len("\ufeff"))
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, false, err
	}
	return buffered, bytes.Contains(start, []byte(Marker)), nil
}

type countingReader struct {
	r     io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.bytes += int64(n)
	return n, err
}

// ErrDamaged says that packed input cannot be unpacked any further, as after a power cut.
var ErrDamaged = errors.New("it is damaged")

// boundedReader refuses a file that unpacks without end.
type boundedReader struct {
	r      io.Reader
	packed *countingReader
	bytes  int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	b.bytes += int64(n)
	switch {
	case b.bytes > freeBytes+maxExpansion*b.packed.bytes:
		return n, fmt.Errorf("it expands more than %d times, which no real log does", maxExpansion)
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return n, fmt.Errorf("a zstd frame needs more than %d MiB to unpack", maxWindowBytes>>20)
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return n, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return n, err
}
