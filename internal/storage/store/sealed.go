package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"cubby/internal/core"
	"cubby/internal/sys/seal"
)

// A sealedColumn holds text that a guest or a page has chosen, or may quote it. That can be a cookie in a host's name,
// or a token in a URL. So the store encrypts it, and no query can search it.
type sealedColumn struct{ table, name string }

// Each of these must also be in sealedTables.
var (
	egressHost     = sealedColumn{"egress", "host"}
	egressReason   = sealedColumn{"egress", "reason"}
	eventReason    = sealedColumn{"events", "reason"}
	sandboxFailure = sealedColumn{"sandboxes", "failure"}
	snapshotHosts  = sealedColumn{"snapshots", "hosts"}
	profileFailure = sealedColumn{"profiles", "failure"}
	passwordOrigin = sealedColumn{"profiles", "password_origin"}
	passkeys       = sealedColumn{"profiles", "passkeys"}
	codeRequest    = sealedColumn{"profiles", "code_request"}
	usedHosts      = sealedColumn{"profiles", "used_hosts"}
	landedURL      = sealedColumn{"logins", "landed_url"}
	signInURL      = sealedColumn{"logins", "sign_in_url"}
	derivedCheck   = sealedColumn{"logins", "derived_check"}
	spareCookies   = sealedColumn{"logins", "spare"}
)

const (
	// sealedPrefix starts an encrypted value, and base64 follows. A value without it is in the clear.
	sealedPrefix = "sealed/1:"
	// unreadableText stands for a text that does not open, so that its record can still be listed and deleted.
	unreadableText = "(unreadable: damaged, or encrypted with another key)"
)

func (c sealedColumn) String() string { return c.table + "." + c.name }

// UseKey gives the store the key for its sealed columns. It must come before any of those is read or written,
// and before the store is shared.
func (s *Store) UseKey(key seal.Key) { s.key = columnKey{&key} }

// columnKey adapts fields to their sealed columns. The zero columnKey fails, and never stores in the clear.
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

// open returns the text in a column's value. If that is damaged, or needs another key, it returns the fallback.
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
	if sealed, err := base64.RawStdEncoding.DecodeString(encoded); err == nil {
		if text, err := k.key.Open("column "+column.String(), sealed); err == nil {
			return string(text), nil
		}
	}
	return fallback, nil
}

// These are like asJSON: they serve both reads and writes.
type (
	sealedText struct {
		key    columnKey
		column sealedColumn
		value  *string
	}
	sealedJSON struct {
		key    columnKey
		column sealedColumn
		value  any
		// fallback is the JSON that stands for a value which does not open.
		fallback string
	}
)

func (k columnKey) text(column sealedColumn, value *string) sealedText {
	return sealedText{k, column, value}
}

func (k columnKey) json(column sealedColumn, value any) sealedJSON {
	return sealedJSON{k, column, value, "null"}
}

// hosts never reads a list that does not open as an empty one: the snapshot would pass for one from before any host.
func (k columnKey) hosts(value *[]string) sealedJSON {
	return sealedJSON{k, snapshotHosts, value, `["` + core.UnknownHosts + `"]`}
}

func (c sealedText) Value() (driver.Value, error) { return c.key.seal(c.column, *c.value) }

func (c sealedText) Scan(value any) (err error) {
	*c.value, err = c.key.open(c.column, value, unreadableText)
	return err
}

func (c sealedJSON) Value() (driver.Value, error) {
	text, err := json.Marshal(c.value)
	if err != nil {
		return nil, err
	}
	return c.key.seal(c.column, string(text))
}

func (c sealedJSON) Scan(value any) error {
	text, err := c.key.open(c.column, value, c.fallback)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), c.value)
}
