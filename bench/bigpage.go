package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"cubby/client"
)

// benchBigPage shows whether the cost of a snapshot follows what it returns, or the size of the page.
func benchBigPage(ctx context.Context, server *testbed, rounds int) error {
	const button = `<button id="pay">Pay</button>`
	const fiveElements = `<div><b>Order</b> <i>1</i> <a href="#">Mug</a><br></div>`
	small := server.servePage("small.example", button+fiveElements)
	big := server.servePage("big.example", button+strings.Repeat(fiveElements, 10_000))
	create := client.CreateRequest{Network: &client.Network{Allow: []string{small, big}}}
	return withSandbox(ctx, server.Client, create, func(made client.Sandbox) error {
		var measurements []measurement
		for _, url := range []string{small, big} {
			page, err := server.Client.Navigate(ctx, made.ID, client.NavigateRequest{URL: url, NewTab: true})
			if err != nil {
				return err
			}
			measurements = append(measurements, func(ctx context.Context) (float64, error) {
				return timeButtonSnapshot(ctx, server.Client, made.ID, page.Tab)
			})
		}
		taken, err := inTurns(ctx, 2*rounds, measurements...)
		if err != nil {
			return err
		}
		fmt.Println("\nAn accessibility snapshot of one button (medians)")
		taken[0].print("On a small page", "ms")
		taken[1].print("Among 50,000 elements", "ms")
		return judgeAtMost("Big page / small page", taken[1].median()/taken[0].median(), 2)
	})
}

func timeButtonSnapshot(ctx context.Context, c *client.Client, id, tab string) (float64, error) {
	start := time.Now()
	snapshot, err := c.Accessibility(ctx, id, client.ReadOptions{Tab: tab, Selector: "#pay"})
	milliseconds := millisecondsSince(start)
	if err != nil {
		return 0, err
	}
	if findRef(snapshot.Text, "button", "Pay") == "" || strings.Contains(snapshot.Text, "Order") {
		return 0, fmt.Errorf("the snapshot of the button is %.200q", snapshot.Text)
	}
	return milliseconds, nil
}

// servePage adds a host that has one page, and returns its URL.
func (t *testbed) servePage(host, body string) string {
	return t.shop.Serve(host, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html>"+body) // the benchmark notices a page that did not arrive
	}))
}
