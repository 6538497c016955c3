package drivers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"cubby/internal/core"
	"cubby/internal/machine"
)

// probed is a driver that can only say what it gives.
type probed struct {
	machine.Driver
	info machine.Info
	err  error
}

func (p probed) Probe(context.Context, string) (machine.Info, error) { return p.info, p.err }

func giving(isolation core.Isolation, note string) candidate {
	return candidate{Driver: probed{info: machine.Info{Isolation: isolation, Note: note}}}
}

func TestTheStrongestThatWorksIsChosen(t *testing.T) {
	kvm, emulated, gvisor := giving(core.KVM, ""), giving(core.Emulated, "no KVM; get KVM"), giving(core.GVisor, "")
	noQEMU, noRunsc := candidate{missing: errors.New("no QEMU; get QEMU")}, candidate{missing: errors.New("no runsc; get runsc")}
	notRoot := candidate{Driver: probed{err: errors.New("not root; be root")}}
	for _, test := range []struct {
		name         string
		minimum      core.Isolation
		qemu, gvisor candidate
		want         string
	}{
		{Auto, core.KVM, kvm, gvisor, "kvm: "},
		{Auto, core.GVisor, emulated, gvisor, "gvisor: no KVM; get KVM"},
		{Auto, "", noQEMU, gvisor, "gvisor: no QEMU; get QEMU"},
		{Auto, "", emulated, noRunsc, "emulated: no KVM, and no runsc; get KVM, or else get runsc"},
		{Auto, "", emulated, notRoot, "emulated: no KVM, and not root; get KVM, or else be root"},
		{Auto, "", emulated, candidate{Driver: probed{err: core.Errorf(core.CodeHostBusy, "too busy")}}, "too busy"},
		{Auto, "", noQEMU, notRoot, "no QEMU; get QEMU\nnot root; be root"},
		{Auto, core.KVM, emulated, gvisor, "the server's --min-isolation is kvm, and this host gives only gvisor: no KVM; get KVM"},
		{Auto, core.GVisor, emulated, notRoot, "the server's --min-isolation is gvisor, and this host gives only emulated: no KVM, and not root"},
		{"qemu", "", emulated, gvisor, "emulated: no KVM, and the server was told to use QEMU"},
		{"gvisor", "", kvm, gvisor, "gvisor: the server was told to use gVisor"},
		{"gvisor", "", kvm, notRoot, "not root; be root"},
		{"gvisor", "", kvm, noRunsc, "no runsc; get runsc"},
	} {
		c := &Chooser{Options: Options{Name: test.name, Minimum: test.minimum}, firecracker: candidate{missing: errors.New("absent")}, qemu: test.qemu, gvisor: test.gvisor}
		info, _ := c.Probe(t.Context(), "kernel")
		got := fmt.Sprint(info.Isolation, ": ", info.Note)
		if _, err := c.allowed(t.Context(), "kernel"); err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s, at least %q: got %q, want %q", test.name, test.minimum, got, test.want)
		}
	}
}

func TestFirecrackerComesFirst(t *testing.T) {
	named := func(name string) candidate {
		return candidate{Driver: probed{info: machine.Info{Platform: core.Platform{Driver: name}, Isolation: core.KVM}}}
	}
	works, broken := named("firecracker"), candidate{Driver: probed{err: errors.New("no boot; mend it")}}
	for _, test := range []struct {
		name        string
		firecracker candidate
		want        string
	}{
		{Auto, works, "firecracker: "},
		{Auto, broken, "qemu: no boot; mend it"},
		{Auto, candidate{missing: errors.New("no jailer; get it")}, "qemu: no jailer; get it"},
		{"firecracker", works, "firecracker: "},
		{"firecracker", broken, "no boot; mend it"},
		{"qemu", works, "qemu: the server was told to use qemu; use --driver firecracker, as docs/guides/host.md shows"},
	} {
		c := &Chooser{Options: Options{Name: test.name}, firecracker: test.firecracker, qemu: named("qemu"), gvisor: named("gvisor")}
		info, err := c.Probe(t.Context(), "kernel")
		got := info.Driver + ": " + info.WhyNotPreferred
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
