// Command cubby-agent is the init of Cubby's guests. The server puts it into
// each template, and looks for it beside its own executable.
package main

import (
	"fmt"
	"os"

	"cubby/internal/guest"
)

func main() {
	fmt.Fprintln(os.Stderr, "cubby-agent:", guest.Main())
	os.Exit(1)
}
