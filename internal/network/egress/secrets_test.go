package egress

import (
	"fmt"
	"strings"
	"testing"

	"cubby/internal/core"
)

func TestASecretsHeadersChangeOnlyAsItsOwnerSays(t *testing.T) {
	w := newManager(t)
	named := []string{"X-Team"}
	for _, step := range []struct {
		what    string
		request SecretRequest
		refused bool
		want    string
	}{
		{"a new one", SecretRequest{Value: "v", Hosts: []string{"a.example"}}, false, "[] false"},
		{"an empty list", SecretRequest{Value: "v", Headers: []string{}}, false, "[] false"},
		{"a name", SecretRequest{Value: "v", Headers: named}, false, "[X-Team] false"},
		{"a rotation", SecretRequest{Value: "w"}, false, "[X-Team] false"},
		{"not any", SecretRequest{Value: "w", AnyHeader: new(false)}, false, "[X-Team] false"},
		{"any, with no value", SecretRequest{AnyHeader: new(true)}, true, "[X-Team] false"},
		{"another name, with no value", SecretRequest{Headers: []string{"Referer"}}, true, "[X-Team] false"},
		{"an empty name", SecretRequest{Value: "w", Headers: []string{""}}, true, "[X-Team] false"},
		{"both", SecretRequest{Value: "w", Headers: named, AnyHeader: new(true)}, true, "[X-Team] false"},
		{"any", SecretRequest{Value: "w", AnyHeader: new(true)}, false, "[] true"},
		{"a rotation of any", SecretRequest{Value: "x"}, false, "[] true"},
		{"a name after any", SecretRequest{Value: "x", Headers: named}, false, "[X-Team] false"},
		{"any again", SecretRequest{Value: "x", AnyHeader: new(true)}, false, "[] true"},
		{"an empty list after any", SecretRequest{Value: "x", Headers: []string{}}, false, "[] false"},
	} {
		_, err := w.PutSecret(t.Context(), "a", "KEY", step.request)
		secret := must(w.openSecret(t.Context(), "a", "KEY"))
		if got := fmt.Sprint(secret.Headers, secret.AnyHeader); got != step.want || (err != nil) != step.refused {
			t.Fatalf("%s: got %s, %v", step.what, got, err)
		}
		if err != nil && core.CodeOf(err) != core.CodeInvalid {
			t.Errorf("%s: %v", step.what, err)
		}
	}
}

func TestEarlierValuesAreKeptForMasking(t *testing.T) {
	w := newManager(t)
	for _, step := range []struct{ value, hosts, want string }{
		{"short", "a.example,b.example", ""},
		{" value-one ", "a.example,b.example", ""},
		{"value-two", "a.example,b.example", "value-one"},
		{"value-two", "a.example", "value-one"},
		{"value-one", "a.example", "value-two"},
		{"value-three", "a.example", "value-one value-two"},
		{"value-four", "a.example", "value-three value-one value-two"},
		{"value-five", "a.example", "value-four value-three value-one"},
		{"value-six", "a.example,new.example", ""},
	} {
		stored := must(w.PutSecret(t.Context(), "a", "KEY", SecretRequest{Value: step.value, Hosts: []string{step.hosts}}))
		got := strings.Join(must(w.openSecret(t.Context(), "a", "KEY")).Earlier, " ")
		if got != step.want || strings.Contains(string(stored.SealedEarlier), "value-") {
			t.Fatalf("after %q, the earlier values are %q, stored as %q", step.value, got, stored.SealedEarlier)
		}
	}
}
