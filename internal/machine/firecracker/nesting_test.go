package firecracker

import (
	"errors"
	"testing"
	"testing/fstest"

	"cubby/internal/machine"
)

func TestMemorySavedWithNestingRunsOnlyWhereKVMForbidsIt(t *testing.T) {
	for _, test := range []struct {
		module, nested string
		refused        bool
	}{
		{"kvm_intel", "Y\n", true},
		{"kvm_amd", "1\n", true},
		{"kvm_intel", "N\n", false},
		{"kvm_amd", "0\n", false},
		{"another", "N\n", true},
	} {
		host := fstest.MapFS{"sys/module/" + test.module + "/parameters/nested": {Data: []byte(test.nested)}}
		if err := (hardware{}).checkNesting(host); errors.Is(err, machine.ErrMemoryRefused) != test.refused {
			t.Errorf("%+v: got %v", test, err)
		}
		if err := (hardware{NoNesting: true}).checkNesting(host); err != nil {
			t.Errorf("%+v: a guest without nesting got %v", test, err)
		}
	}
}
