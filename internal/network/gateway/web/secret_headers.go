package web

import (
	"slices"
	"strings"
)

var (
	// credentialWords end the names of headers that carry credentials, as in X-Vault-Token.
	credentialWords = strings.Fields(`authorization authentication auth token apitoken authtoken accesstoken jwt bearer
		apikey accesskey secretkey authkey secret password passphrase credential credentials`)

	// credentialKeyKinds come before a final "key", as in DD-API-KEY. That word alone says too little:
	// Idempotency-Key, Surrogate-Key and Sec-WebSocket-Key are no credentials.
	credentialKeyKinds = strings.Fields(`api rapidapi access secret auth private master admin subscription license
		application app account service developer consumer functions fastly`)

	// publishedWords mark a header that a site stores, repeats, logs or passes on, however its name ends.
	// S3 serves X-Amz-Meta-Token to all who read the object, and a tracer records Ot-Baggage-Token.
	publishedWords = strings.Fields(`sec proxy forward forwarded original meta tag tags label baggage uberctx
		trace tracing span b3 correlation request idempotency idempotence idempotent dedup deduplication
		cache page next continuation sync lock echo debug log`)
)

// carriesCredentials reports whether sites read a credential from a header, and so keep the header private.
// It goes by the words of the name, since every API makes up its own.
func carriesCredentials(header string) bool {
	header = strings.ToLower(header)
	switch header {
	case "cookie":
		return true
	case "x-amz-client-token", "x-amzn-client-token": // AWS's idempotency keys
		return false
	}
	words := strings.Split(strings.ReplaceAll(header, "_", "-"), "-")
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(publishedWords, word) }) {
		return false
	}
	last := len(words) - 1
	if words[last] == "key" {
		return last > 0 && slices.Contains(credentialKeyKinds, words[last-1])
	}
	return slices.Contains(credentialWords, words[last])
}

// mayEnter reports whether the secret's value may be put into a header.
func (s Secret) mayEnter(header string) bool {
	switch {
	case len(s.Headers) > 0:
		return slices.ContainsFunc(s.Headers, func(allowed string) bool { return strings.EqualFold(allowed, header) })
	case s.AnyHeader:
		return true
	default:
		return carriesCredentials(header)
	}
}
