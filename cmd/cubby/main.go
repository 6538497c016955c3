// Command cubby is Cubby's server and its command-line client.
package main

import (
	"os"

	"cubby/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
