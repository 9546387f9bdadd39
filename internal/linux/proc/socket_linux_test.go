package proc

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAPrivateSocketNeedsNoTemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	if _, err := ListenPrivately(t.Context(), "ddptop-test"); err != nil {
		t.Fatal(err)
	}
	fs, err := Open("/")
	if err != nil {
		t.Fatal(err)
	}
	connection, err := fs.DialPrivately(os.Getpid(), "ddptop-test", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	_ = connection.Close()
}
