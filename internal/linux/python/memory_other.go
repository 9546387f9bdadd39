//go:build !linux

package python

import "errors"

type memoryOf int

func (memoryOf) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }
