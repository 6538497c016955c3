package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"cubby/client"
)

// Run a script in a sandbox that can reach one site, and nothing else.
func Example() {
	ctx := context.Background()
	cubby, err := client.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	sandbox, err := cubby.CreateSandbox(ctx, client.CreateRequest{
		Network: &client.Network{Allow: []string{"shop.example"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() {
		if err := cubby.DeleteSandbox(ctx, sandbox.ID); err != nil {
			log.Print(err)
		}
	}()

	script := strings.NewReader(`print("hello")`)
	if _, err := cubby.WriteFile(ctx, sandbox.ID, "task.py", script, 0); err != nil {
		log.Print(err)
		return
	}
	exit, err := cubby.ExecStream(ctx, sandbox.ID, client.ExecRequest{Cmd: "python3 task.py"}, os.Stdout, os.Stderr)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("exit code", exit.ExitCode)
}
