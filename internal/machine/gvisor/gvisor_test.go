package gvisor_test

import (
	"testing"

	"cubby/internal/fixture"
	"cubby/internal/machine"
	"cubby/internal/machine/gvisor"
	"cubby/internal/machine/machinetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDriver(t *testing.T) {
	if why := fixture.WhyNoGVisor(); why != nil {
		t.Skip(why)
	}
	cache, err := fixture.Cache()
	check(t, err)
	h := machinetest.New(t, func() machine.Driver {
		driver, err := gvisor.New(gvisor.Options{CacheDir: cache.Dir})
		check(t, err)
		return driver
	})
	t.Run("contract", h.Run)
}
