// Package smilog reads what nvidia-smi wrote, as people save and paste it: its tables and its CSV logs.
package smilog

import (
	"errors"
	"io"
	"time"

	"github.com/ddptop/ddptop/internal/sample"
)

// Options holds what a file cannot say for itself.
type Options struct {
	// Fields names the columns of a CSV log that has no header.
	Fields []string
	// Host is the name that the Samples' host gets.
	Host string
	// Location is the zone of times that name none. Nil means the local one.
	Location *time.Location
}

// Read streams Samples to observe, in order of time. The notes are sentences on what was skipped or assumed.
func Read(_ io.Reader, _ Options, _ func(sample.Sample)) (notes []string, err error) {
	return nil, errors.New("found no nvidia-smi table and no CSV log")
}
