package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/base64"
	"fmt"
	"strings"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

// sealedColumn names an encrypted column. Such a column holds or quotes text that a guest or a page has chosen, which
// can be a cookie in a host's name or a token in a URL. No query can search it.
type sealedColumn struct{ table, name string }

// Each encrypted column must also be in sealedTables.
var (
	egressHost      = sealedColumn{"egress", "host"}
	egressReason    = sealedColumn{"egress", "reason"}
	eventReason     = sealedColumn{"events", "reason"}
	sandboxFailure  = sealedColumn{"sandboxes", "failure"}
	snapshotHosts   = sealedColumn{"snapshots", "hosts"}
	profileFailure  = sealedColumn{"profiles", "failure"}
	passwordOrigin  = sealedColumn{"profiles", "password_origin"}
	passkeys        = sealedColumn{"profiles", "passkeys"}
	codeRequest     = sealedColumn{"profiles", "code_request"}
	usedHosts       = sealedColumn{"profiles", "used_hosts"}
	landedURL       = sealedColumn{"logins", "landed_url"}
	signInURL       = sealedColumn{"logins", "sign_in_url"}
	derivedCheck    = sealedColumn{"logins", "derived_check"}
	ignoredExpiries = sealedColumn{"logins", "spare"}
	sandboxRules    = sealedColumn{"sandboxes", "writes"}
	writeMethod     = sealedColumn{"writes", "method"}
	writeURL        = sealedColumn{"writes", "url"}
	writeReason     = sealedColumn{"writes", "reason"}
	writeRule       = sealedColumn{"writes", "rule"}
	writeRemedy     = sealedColumn{"writes", "remedy"}
)

const (
	// sealedPrefix starts an encrypted value, and base64 follows. A value without it is in the clear.
	sealedPrefix = "sealed/1:"
	// unreadableText replaces a text that cannot be decrypted, so that its record can still be listed and deleted.
	unreadableText = "(unreadable: damaged, or encrypted with another key)"
)

func (c sealedColumn) String() string { return c.table + "." + c.name }

// UseKey gives the store the key for its encrypted columns. It must be called before any of them is read or written,
// and before the store is shared between goroutines.
func (s *Store) UseKey(key seal.Key) { s.key = columnKey{&key} }

// columnKey encrypts and decrypts columns. The zero columnKey returns errors, and never stores text in the clear.
type columnKey struct{ key *seal.Key }

// isBlank reports whether a text, or JSON, has nothing to hide.
func isBlank(text string) bool { return text == "" || text == "null" || text == "{}" }

func (k columnKey) seal(column sealedColumn, text string) (string, error) {
	if isBlank(text) {
		return text, nil
	}
	if k.key == nil {
		return "", fmt.Errorf("encrypt %s: the store has not been given its key", column)
	}
	sealed := k.key.Seal("column "+column.String(), []byte(text))
	return sealedPrefix + base64.RawStdEncoding.EncodeToString(sealed), nil
}

// open decrypts a stored value. If the value is damaged, or needs another key, it returns the fallback.
func (k columnKey) open(column sealedColumn, value any, fallback string) (string, error) {
	var stored sql.NullString
	if err := stored.Scan(value); err != nil {
		return "", err
	}
	encoded, isSealed := strings.CutPrefix(stored.String, sealedPrefix)
	if !isSealed {
		return stored.String, nil
	}
	if k.key == nil {
		return "", fmt.Errorf("decrypt %s: the store has not been given its key", column)
	}
	sealed, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		return fallback, nil //nolint:nilerr // a damaged value must not hide the rest of its record
	}
	text, err := k.key.Open("column "+column.String(), sealed)
	if err != nil {
		return fallback, nil //nolint:nilerr // a damaged value must not hide the rest of its record
	}
	return string(text), nil
}

// text stores a string encrypted.
func (k columnKey) text(name sealedColumn, field *string) column {
	return column{sealedCodec{key: k, name: name, inner: plainCodec[string]{field}, fallback: unreadableText}}
}

// json stores the field that is pointed to as encrypted JSON. A value that cannot be decrypted reads as zero.
func (k columnKey) json(name sealedColumn, field any) column {
	return column{sealedCodec{key: k, name: name, inner: jsonCodec{field}, fallback: "null"}}
}

// hosts stores a snapshot's contacted hosts encrypted. A list that cannot be decrypted reads as unknown hosts:
// an empty list would claim that the snapshot was taken before any host was contacted.
func (k columnKey) hosts(field *[]string) column {
	const unknown = `["` + core.UnknownHosts + `"]`
	return column{sealedCodec{key: k, name: snapshotHosts, inner: jsonCodec{field}, fallback: unknown}}
}

// sandboxWrites stores a sandbox's write rules encrypted, since a remembered rule quotes a guest's request.
// Rules that cannot be decrypted read as rules that deny every write: no rules would allow them all.
func (k columnKey) sandboxWrites(field *core.SandboxWrites) column {
	const denyAll = `{"own":{"default":"` + string(core.DenyWrite) + `"}}`
	return column{sealedCodec{key: k, name: sandboxRules, inner: jsonCodec{field}, fallback: denyAll}}
}

// sealedCodec encrypts the text that another codec stores.
type sealedCodec struct {
	key   columnKey
	name  sealedColumn
	inner codec
	// fallback is the text that inner is given when the stored value cannot be decrypted.
	fallback string
}

func (c sealedCodec) Value() (driver.Value, error) {
	text, err := c.inner.Value()
	if err != nil {
		return nil, err
	}
	return c.key.seal(c.name, text.(string))
}

func (c sealedCodec) Scan(stored any) error {
	text, err := c.key.open(c.name, stored, c.fallback)
	if err != nil {
		return err
	}
	return c.inner.Scan(text)
}

// HasSealedData reports whether anything that is stored needs the server's key.
func (s *Store) HasSealedData(ctx context.Context) (bool, error) {
	return get[bool](ctx, s.reader(), `SELECT EXISTS (SELECT 1 FROM snapshots)
		OR EXISTS (SELECT 1 FROM secrets)
		OR EXISTS (SELECT 1 FROM profiles)
		OR EXISTS (SELECT 1 FROM events WHERE reason LIKE '`+sealedPrefix+`%')
		OR EXISTS (SELECT 1 FROM sandboxes WHERE ended_at IS NULL AND (length(sealed_env) > 0 OR proxy <> '{}'))`)
}
