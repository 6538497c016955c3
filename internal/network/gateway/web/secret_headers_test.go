package web

import (
	"strings"
	"testing"
)

func TestOnlyHeadersThatCarryCredentialsGetASecretByDefault(t *testing.T) {
	const credentials = `Authorization Cookie X-API-Key api-key apikey api_key PRIVATE-TOKEN JOB-TOKEN x-goog-api-key X-Auth-Token
		X-Auth-Key X-Shopify-Access-Token Ocp-Apim-Subscription-Key DD-API-KEY DD-APPLICATION-KEY X-Vault-Token xi-api-key
		X-RapidAPI-Key X-Postmark-Server-Token X-Figma-Token Circle-Token Fastly-Key x-functions-key X-Algolia-API-Key
		CF-Access-Client-Secret X-Amz-Security-Token X-MBX-APIKEY APCA-API-SECRET-KEY AccessKey X-Authorization
		x-hasura-admin-secret X-Parse-Master-Key X-Registry-Auth X-JFrog-Art-Api-Key Api-Token X-Subscription-Token`
	const others = `User-Agent Referer Origin From Host Accept Accept-Language Content-Type Content-Disposition Via Forwarded
		If-None-Match Range Set-Cookie Key Idempotency-Key X-Idempotency-Token X-Amzn-Client-Token X-Request-Id
		X-Request-Token X-Correlation-Id X-Forwarded-For X-Forwarded-Access-Token X-Original-Authorization
		Proxy-Authorization Sec-WebSocket-Key Sec-WebSocket-Protocol Sec-Private-State-Token Sec-CH-UA traceparent
		tracestate baggage X-B3-TraceId X-Amzn-Trace-Id sentry-trace ot-baggage-token uberctx-api-key X-Amz-Meta-Token
		x-goog-meta-api-key x-ms-meta-secret Surrogate-Key X-Cache-Key Lock-Token X-Next-Page-Token X-Auth-Email
		Access-Control-Request-Headers X-Monkey X-Token-Name -`
	for want, names := range map[bool]string{true: credentials, false: others} {
		for name := range strings.FieldsSeq(names) {
			if got := (Secret{Headers: []string{}}).mayEnter(name); got != want {
				t.Errorf("%s: got %v", name, got)
			}
		}
	}
}

func TestNamedHeadersReplaceTheDefault(t *testing.T) {
	secret := Secret{Headers: []string{"X-Honeycomb-Team"}}
	if !secret.mayEnter("x-honeycomb-team") || secret.mayEnter("Authorization") {
		t.Error("the secret is not held to the header that it names")
	}
}

func TestTheCommandForARefusedHeaderKeepsWhatWorksAndIsSafeToPaste(t *testing.T) {
	for _, c := range []struct {
		named, used   []string
		refused, want string
	}{
		{nil, nil, "X-Team", "--header X-Team"},
		{nil, []string{"Cookie", "Authorization", "Cookie"}, "X-Team", "--header Authorization --header Cookie --header X-Team"},
		{[]string{"X-A", "X-B"}, []string{"X-A"}, "X-Team", "--header X-A --header X-B --header X-Team"},
		{nil, []string{"$HOME-Token"}, "X|`date`", "--header NAME --header NAME"},
		{nil, nil, strings.Repeat("X", 65), "--header NAME"},
	} {
		got := Secret{Name: "KEY", Headers: c.named}.explainRefusal([]string{c.refused}, c.used)
		if !strings.HasSuffix(got, ": cubby secret set KEY "+c.want) || strings.ContainsAny(got, "|`$") {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
