package childdriver

import (
	"os"
	"time"

	"github.com/ddptop/ddptop/internal/crash"
	"github.com/ddptop/ddptop/internal/history/recording"
	"github.com/ddptop/ddptop/internal/model/sample"
	"github.com/ddptop/ddptop/internal/source/local"
)

// answersFD is the first of the child's ExtraFiles. It is not stdout, where a library may print.
const answersFD = 3

// Serve is the child's main function. It ends when its parent does, even in a call that hangs.
func Serve(open func() (local.Driver, error)) {
	_ = os.WriteFile("/proc/self/comm", []byte("ddptop"), 0)
	asked := make(chan struct{}, 1)
	crash.Go(func() { answer(open, asked) })
	for {
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return
		}
		asked <- struct{}{}
	}
}

func answer(open func() (local.Driver, error), asked <-chan struct{}) {
	out := recording.NewEncoder(os.NewFile(answersFD, "answers"))
	driver, err := open()
	for range asked {
		s := sample.Sample{Time: time.Now(), Host: sample.Host{Name: "driver"}}
		if err != nil {
			s.Err = err.Error()
		} else {
			s.GPUs = driver.Read()
			s.Host.Driver, s.Host.CUDA = driver.Versions()
		}
		_ = out.Encode(s)
	}
}
