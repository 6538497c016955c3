package vmm

import (
	"os"
	"strings"
	"testing"
)

func TestEachWayToLackKVMHasItsRemedy(t *testing.T) {
	for _, test := range []struct {
		open     error
		hardware bool
		remedy   string
	}{
		{nil, true, ""},
		{nil, false, "use bare metal"},
		{os.ErrNotExist, false, "use bare metal"},
		{os.ErrPermission, false, "use bare metal"},
		{os.ErrPermission, true, "add it to the kvm group"},
		{os.ErrNotExist, true, "run modprobe"},
	} {
		why := whyNoKVM(test.open, test.hardware)
		if _, remedy, _ := strings.Cut(why, "; "); !strings.HasPrefix(remedy, test.remedy) || (why == "") != (test.remedy == "") {
			t.Errorf("%+v: got %q", test, why)
		}
	}
}
