package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"cubby/internal/browser/cookies"
	"cubby/internal/cli/interrupt"
	"cubby/internal/cli/stdio"
)

const cookiesConvertHelp = `Print a cookie file as Playwright's storageState. This needs no server.

FILE is a storageState, the JSON of Puppeteer, CDP, Selenium or a browser extension,
a Netscape cookies.txt, a HAR, pasted headers, the cookie table of a browser's developer
tools, or a request copied from them as cURL, fetch or PowerShell; - is standard input.

A cookie that has expired, or that Chromium would refuse, is named on standard error
and left out. The command fails only if nothing is left.`

func newCookiesCommand(app *app) *cobra.Command {
	var url string
	convert := &cobra.Command{
		Use:   "convert FILE",
		Short: "Print a cookie file as Playwright's storageState",
		Long:  cookiesConvertHelp,
		Example: `  cubby cookies convert cookies.txt > state.json
  cubby cookies convert header.txt --url https://shop.example`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return convertCookies(cmd.Context(), app.Streams, args[0], url)
		},
	}
	convert.Flags().StringVar(&url, "url", "", "the site's `URL`, for cookies that name no domain, as in a Cookie header")
	return group("cookies", "Work with cookie files", convert)
}

func convertCookies(ctx context.Context, streams *stdio.Streams, path, url string) error {
	content, err := interrupt.Call(ctx, func() ([]byte, error) { return cookieFileContent(streams, path) })
	if err != nil {
		return err
	}
	file, err := cookies.Parse(content, url, time.Now())
	if err != nil {
		return err
	}
	for _, skipped := range file.Skipped {
		streams.Warn("skipped %v", skipped)
	}
	encoder := json.NewEncoder(streams.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file.State)
}

// cookieFileContent reads a file, or standard input for "-". It stops one byte past the size limit.
func cookieFileContent(streams *stdio.Streams, path string) ([]byte, error) {
	from := streams.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	return io.ReadAll(io.LimitReader(from, cookies.MaxBytes+1))
}
