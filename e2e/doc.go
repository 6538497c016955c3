// Package e2e tests Cubby as its users meet it: the built programs, real VMs,
// real Chromium, and the demo shop. Nothing here sends traffic beyond loopback.
package e2e
