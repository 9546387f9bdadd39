package python

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"math"
	"testing"
)

// library is the least of a file that has an interpreter's symbols.
type library struct {
	Header   elf.Header64
	Segment  elf.Prog64
	Sections [2]elf.Section64
	Symbols  [2]elf.Sym64
	Names    [23]byte
}

func soundLibrary() library {
	const segmentAt, sectionsAt, symbolsAt, namesAt = 64, 120, 248, 296
	return library{
		Header:  elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2}, Phoff: segmentAt, Phnum: 1, Shoff: sectionsAt, Shnum: 2},
		Segment: elf.Prog64{Type: uint32(elf.PT_LOAD), Vaddr: 1000},
		Sections: [2]elf.Section64{
			{Type: uint32(elf.SHT_DYNSYM), Off: symbolsAt, Size: 2 * elf.Sym64Size, Link: 1},
			{Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: 23},
		},
		Symbols: [2]elf.Sym64{{Name: 0, Shndx: 1, Value: 1100}, {Name: 11, Shndx: 1, Value: 1200}},
		Names:   [23]byte([]byte("_PyRuntime\x00PyCode_Type\x00")),
	}
}

func (l library) read(t *testing.T) (symbols, error) {
	t.Helper()
	file, err := binary.Append(nil, binary.LittleEndian, l)
	if err != nil {
		t.Fatal(err)
	}
	return readSymbols(bytes.NewReader(file))
}

func TestADamagedFileIsNoPython(t *testing.T) {
	if found, err := soundLibrary().read(t); err != nil || found != (symbols{runtime: 100, codeType: 200}) {
		t.Fatalf("the sound one gives %+v, %v", found, err)
	}
	for name, damage := range map[string]func(*library){
		"no ELF":               func(l *library) { l.Header.Ident[0] = '#' },
		"sections past an end": func(l *library) { l.Header.Shoff = math.MaxUint64 },
		"endless symbols":      func(l *library) { l.Sections[0].Size = math.MaxUint64 },
		"endless names":        func(l *library) { l.Sections[1].Size = 1 << 40 },
		"no names":             func(l *library) { l.Sections[0].Link = 2 },
		"a name past the end":  func(l *library) { l.Symbols[0].Name = math.MaxUint32 },
		"only imported":        func(l *library) { l.Symbols[0].Shndx = 0 },
	} {
		damaged := soundLibrary()
		damage(&damaged)
		if _, err := damaged.read(t); !errors.Is(err, ErrNotPython) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
