package testnode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// buildsVariable names the folder of what has been built, which a test run again in a container shares.
const buildsVariable = "TESTNODE_BUILDS"

// Main runs a package's tests, and removes what was built for them. Call it from TestMain.
func Main(m *testing.M) {
	if os.Getenv(buildsVariable) == "" {
		dir, err := os.MkdirTemp("", "testnode-")
		if err == nil {
			err = errors.Join(os.Chmod(dir, 0o755), os.Setenv(buildsVariable, dir)) // other users run what is in it
		}
		if err != nil {
			panic(err)
		}
		defer func() { _ = os.RemoveAll(dir) }()
	}
	unignoreSignals()
	m.Run()
}

// unignoreSignals keeps nohup, or a shell's background, from handing ignored signals on to the programs under test.
// A signal that is caught here has its default action in them.
func unignoreSignals() {
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}

// building holds a *sync.Mutex for each name, so that a slow build holds up only the tests that need it.
var building sync.Map

// built returns the path of a file that is made once in a test run.
func built(t testing.TB, name string, create func(path string)) string {
	t.Helper()
	dir := os.Getenv(buildsVariable)
	if dir == "" {
		t.Fatal("call testnode.Main from TestMain")
	}
	path := filepath.Join(dir, name)
	entry, _ := building.LoadOrStore(name, new(sync.Mutex))
	lock := entry.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	if _, err := os.Stat(path); err != nil {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		create(path)
	}
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, stderr.String())
	}
	return string(out)
}

// moduleDirs keeps what go list has said of each module.
var moduleDirs sync.Map

func moduleDir(t testing.TB, module string) string {
	t.Helper()
	if dir, ok := moduleDirs.Load(module); ok {
		return dir.(string)
	}
	dir := strings.TrimSpace(output(t, exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module)))
	moduleDirs.Store(module, dir)
	return dir
}

const ownModule = "github.com/ddptop/ddptop"

func testdata(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(moduleDir(t, ownModule), "internal/e2e/testnode/testdata", name)
	_, err := os.Stat(path) // go test caches a result until a file that the test itself looked at changes
	must(t, err)
	return path
}

// Binary returns the path of ddptop, built from this tree with any variables given, such as CGO_ENABLED=0.
// Under go test -race, the ordinary build has the race detector too.
func Binary(t testing.TB, env ...string) string {
	t.Helper()
	return built(t, filepath.Join("bin"+strings.Join(env, ","), "ddptop"), func(path string) {
		race := underRaceDetector() && len(env) == 0 // the detector needs cgo
		build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", path, ".")
		build.Dir = moduleDir(t, ownModule)
		build.Env = append(os.Environ(), env...)
		output(t, build)
		must(t, filepath.WalkDir(build.Dir, func(source string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == ".git" && entry.IsDir() {
				return fs.SkipDir
			}
			if ext := filepath.Ext(source); ext == ".go" || ext == ".mod" {
				_, _ = os.Stat(source) // for go test's cache, as in testdata
			}
			return nil
		}))
	})
}

func actor(t testing.TB) string {
	t.Helper()
	return built(t, "actor", func(path string) {
		output(t, exec.Command("cc", "-w", "-pthread", "-o", path, testdata(t, "actor.c")))
	})
}

// Library is a build of the stand-in for NVML.
type Library string

// The libraries that a Node can have.
const (
	Newest    Library = "NEWEST"
	Driver440 Library = "DRIVER_440" // lacks every newer symbol
	Early535  Library = "EARLY_535"  // writes 32-byte process rows
	NotNVML   Library = "NOT_NVML"   // loads, but exports none of NVML
	NoLibrary Library = "NONE"       // does not load
)

func (l Library) lacks() *regexp.Regexp {
	switch l {
	case Driver440:
		return regexp.MustCompile(`RemoteDeviceType|MemoryAffinity|NumaNodeId|MarginTemperature|` +
			`Processes_v[23]|MPSCompute|MemoryInfo_v2|ClocksEventReasons|TemperatureV|FanSpeed_v2|Mig|Instance|` +
			`Gpm|RemappedRows|ProcessesUtilizationInfo|ProcessDetailList|EventSetWait_v[23]|Architecture|ConfCompute|GetFieldValues`)
	case Early535:
		return regexp.MustCompile(`ProcessDetailList|ProcessesUtilizationInfo|EventSetWait_v3`)
	}
	return regexp.MustCompile(`EventSetWait_v3|RemappedRows_v2`) // in the header, but not in driver 590
}

// dir returns the folder that holds the library.
func (l Library) dir(t testing.TB) string {
	t.Helper()
	return filepath.Dir(built(t, filepath.Join(string(l), "libnvidia-ml.so.1"), func(path string) {
		if l == NoLibrary { // an empty file also hides the library of a machine that has a GPU
			must(t, os.WriteFile(path, nil, 0o644))
			return
		}
		compile := exec.Command("cc", "-w", "-shared", "-fPIC", "-pthread", "-o", path, "-xc", "-")
		var rest strings.Builder
		if l != NotNVML {
			include := filepath.Join(moduleDir(t, "github.com/NVIDIA/go-nvml"), "pkg/nvml")
			header, err := os.ReadFile(filepath.Join(include, "nvml.h"))
			must(t, err)
			done := map[string]bool{}
			lacks := l.lacks()
			for _, match := range regexp.MustCompile(`nvmlReturn_t DECLDIR (nvml\w+)`).FindAllStringSubmatch(string(header), -1) {
				if name := match[1]; !done[name] && !lacks.MatchString(name) {
					done[name] = true
					fmt.Fprintf(&rest, "__attribute__((weak)) int %s(void) { return 3; }\n", name)
				}
			}
			compile.Args = append(compile.Args, "-I"+include, "-D"+string(l), testdata(t, "nvml.c"))
		}
		compile.Stdin = strings.NewReader(rest.String())
		output(t, compile)
	}))
}
