package pystack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/text/sanitize"
)

const runtimeAt, codeTypeAt = 1024, 0xc0de

// imageOf312 is the memory of a Python 3.12 that is at line 12 of f, in a file with a hostile name.
func imageOf312() []byte {
	const interpreter, thread, cFrame, frame, code, file, name, lines = 1280, 1408, 1536, 1600, 1792, 2048, 2176, 2304
	l := withCFrames(12)
	image := make([]byte, 3*blockBytes)
	for address, value := range map[uint64]uint64{
		runtimeAt + l.interpreters: interpreter, interpreter + l.threads: thread, thread + l.threadFrame: cFrame, cFrame: frame,
		frame + l.frameCode: code, frame + l.frameInstruction: code + l.codeBytecode + 2,
		code + l.objectType: codeTypeAt, code + l.codeFile: file, code + l.codeName: name, code + l.codeLines: lines,
		code + l.codeFirstLine: 10, lines + l.bytesLength: 2,
	} {
		binary.LittleEndian.PutUint64(image[address:], value)
	}
	for address, text := range map[uint64]string{file: "a\x1b[2J.py", name: "f"} {
		image[address+l.textLength] = byte(len(text))
		image[address+l.textState] = 0b11001 << l.textKindShift
		copy(image[address+l.asciiData:], text)
	}
	copy(image[lines+l.bytesData:], []byte{0x80 | 10<<3, 0x80 | 12<<3})
	return image
}

func readImage(image []byte, minor int) ([]sample.Frame, error) {
	r, err := New(bytes.NewReader(image), Runtime{runtimeAt, codeTypeAt, Version{3, minor}})
	if err != nil {
		return nil, err
	}
	return r.Read(nil)
}

func TestNamesFromAProcessAreCleaned(t *testing.T) {
	frames, err := readImage(imageOf312(), 12)
	if want := []sample.Frame{{File: `a\x1b[2J.py`, Line: 12, Function: "f"}}; err != nil || !slices.Equal(frames, want) {
		t.Errorf("got %v, %v", frames, err)
	}
}

func TestAnUnknownVersionIsNeverGuessedAt(t *testing.T) {
	for _, minor := range []int{7, 13, 15} { // the image lacks the cookie of 3.13
		if _, err := readImage(imageOf312(), minor); !errors.As(err, new(UnknownVersionError)) {
			t.Errorf("3.%d gives %v", minor, err)
		}
	}
}

func checkAnyImage(t *testing.T, image []byte, minor int) {
	frames, _ := readImage(image, minor)
	if len(frames) > maxFrames {
		t.Errorf("%d frames", len(frames))
	}
	for _, f := range frames {
		text := f.File + f.Function
		if sanitize.Clean(text) != text || len(text) > 2*maxTextBytes || f.Line < 0 {
			t.Errorf("the frame is %#v", f)
		}
	}
}

func TestDamagedMemoryGivesAnErrorOrCleanFrames(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		image := imageOf312()
		for range 1 + dice.IntN(20) {
			values := []uint64{dice.Uint64(), 8 * dice.Uint64N(uint64(len(image))/8), 1600, math.MaxUint64}
			binary.LittleEndian.PutUint64(image[runtimeAt+8*dice.IntN(170):], values[dice.IntN(len(values))])
		}
		checkAnyImage(t, image, 12)
	}
}

func FuzzRead(f *testing.F) {
	published := imageOf312()
	copy(published[runtimeAt:], "xdebugpy")
	for minor := range byte(7) {
		f.Add(imageOf312(), minor)
		f.Add(published, minor)
	}
	f.Fuzz(func(t *testing.T, image []byte, minor byte) { checkAnyImage(t, image, 8+int(minor%7)) })
}
