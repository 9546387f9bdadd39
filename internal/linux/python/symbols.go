package python

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"github.com/ddptop/ddptop/internal/model/opt"
)

const maxTableBytes = 16 << 20

// symbols are offsets from where the start of their file is mapped.
type symbols struct {
	runtime, codeType uint64
	version           opt.Value[uint64] // from 3.11
}

// symbolsOf closes the file.
func symbolsOf(file *os.File, openErr error) (symbols, error) {
	if openErr != nil {
		return symbols{}, openErr
	}
	defer file.Close()
	return readSymbols(file)
}

// readSymbols reads the dynamic symbols, which stripping leaves. It does without elf.NewFile, which unpacks and
// copies whatever a file asks it to. This file may be another user's.
func readSymbols(file io.ReaderAt) (symbols, error) {
	headers := readTable[elf.Header64](file, 0, 1)
	if len(headers) == 0 || string(headers[0].Ident[:elf.EI_CLASS]) != elf.ELFMAG || elf.Class(headers[0].Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return symbols{}, ErrNotPython
	}
	segments := readTable[elf.Prog64](file, headers[0].Phoff, uint64(headers[0].Phnum))
	sections := readTable[elf.Section64](file, headers[0].Shoff, uint64(headers[0].Shnum))
	first := slices.IndexFunc(segments, func(p elf.Prog64) bool { return elf.ProgType(p.Type) == elf.PT_LOAD })
	dynamic := slices.IndexFunc(sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == elf.SHT_DYNSYM })
	if first < 0 || dynamic < 0 || int(sections[dynamic].Link) >= len(sections) {
		return symbols{}, ErrNotPython
	}
	base := segments[first].Vaddr - segments[first].Off
	all := readTable[elf.Sym64](file, sections[dynamic].Off, sections[dynamic].Size/elf.Sym64Size)
	namesSection := sections[sections[dynamic].Link]
	names := readTable[byte](file, namesSection.Off, namesSection.Size)
	find := func(name string) opt.Value[uint64] {
		ended := []byte(name + "\x00")
		at := slices.IndexFunc(all, func(s elf.Sym64) bool {
			return elf.SectionIndex(s.Shndx) != elf.SHN_UNDEF && int(s.Name) < len(names) && bytes.HasPrefix(names[s.Name:], ended)
		})
		if at < 0 {
			return opt.Value[uint64]{}
		}
		return opt.Of(all[at].Value - base)
	}
	runtime, codeType := find("_PyRuntime"), find("PyCode_Type")
	if !runtime.Known() || !codeType.Known() {
		return symbols{}, ErrNotPython
	}
	return symbols{runtime.Or(0), codeType.Or(0), find("Py_Version")}, nil
}

// readTable returns nil for one that is too large, or that the file does not hold whole.
func readTable[Entry any](file io.ReaderAt, offset, count uint64) []Entry {
	var entry Entry
	if count > uint64(maxTableBytes/binary.Size(entry)) || int64(offset) < 0 {
		return nil
	}
	table := make([]Entry, count)
	if err := binary.Read(io.NewSectionReader(file, int64(offset), maxTableBytes), binary.LittleEndian, table); err != nil {
		return nil
	}
	return table
}
