package image

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// mapShared maps so many bytes of shared memory, and prints the KiB of it that are resident.
const mapShared = `import mmap, os, sys
file = os.memfd_create("mapped")
os.ftruncate(file, int(sys.argv[1]))
memory = mmap.mmap(file, 0)
print(open("/proc/self/smaps").read().split("memfd:mapped")[1].split("Rss:")[1].split()[0])`

func TestOnlyBitmapsOfTheBrowserAndGPUProcessesArePopulated(t *testing.T) {
	for _, program := range []string{"gcc", "/usr/bin/python3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("it needs %s", program)
		}
	}
	library := filepath.Join(t.TempDir(), "populate.so")
	compile := exec.Command("gcc", "-O2", "-shared", "-fPIC", "-o", library, "recipe/populate.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const screenshot, tile, pipe = 1280 * 720 * 4, 256 << 10, 2 << 20
	for _, c := range []struct {
		title, argument string
		size            int
		populated       bool
	}{
		{"chromium", "--headless", screenshot, true},
		{"chromium", "--headless", pipe, false},
		{"chromium", "--headless", 4096, false},
		{"chromium --type=gpu-process", "--type=zygote", screenshot, true},
		{"chromium --type=gpu-process", "--type=zygote", tile, true},
		{"chromium --type=renderer", "--type=zygote", screenshot, false},
		{"chromium", "--type=utility", screenshot, false},
	} {
		python := exec.Command("/usr/bin/python3", "-c", mapShared, strconv.Itoa(c.size), c.argument)
		python.Args[0] = c.title
		python.Env = []string{"LD_PRELOAD=" + library, "PYTHONHOME=/usr"}
		output, err := python.CombinedOutput()
		want := "0"
		if c.populated {
			want = strconv.Itoa(c.size >> 10)
		}
		if got := strings.TrimSpace(string(output)); err != nil || got != want {
			t.Errorf("%+v: %s KiB are resident, want %s (%v)", c, got, want, err)
		}
	}
}
