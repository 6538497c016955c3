package server

import (
	"fmt"
	"strconv"
	"strings"
)

// PoolSize is the flag that says how many machines the pool keeps for each template and profile.
type PoolSize struct {
	Each int
	// FollowsDemand makes Each the least number, and not the only one.
	FollowsDemand bool
}

var autoPool = PoolSize{Each: 1, FollowsDemand: true}

// Type implements pflag.Value.
func (p *PoolSize) Type() string { return "N" }

// String implements pflag.Value.
func (p *PoolSize) String() string {
	if p.FollowsDemand {
		return "auto"
	}
	return strconv.Itoa(p.Each)
}

// Set implements pflag.Value.
func (p *PoolSize) Set(value string) error {
	if strings.TrimSpace(value) == "auto" {
		*p = autoPool
		return nil
	}
	var each count
	if err := each.Set(value); err != nil {
		return fmt.Errorf("%w, or auto", err)
	}
	*p = PoolSize{Each: int(each)}
	return nil
}
