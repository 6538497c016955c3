package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"time"
)

// column is a database column that is bound to one field of a record. Scanning sets the field, and writing reads it.
// The functions plain, asTime, asDuration and asJSON make one, and so do columnKey's methods.
type column struct{ codec codec }

// codec converts between a field and its stored form.
type codec interface {
	sql.Scanner
	driver.Valuer
}

var errUnbound = errors.New("the row's bind function leaves this column out")

// Scan implements sql.Scanner.
func (c column) Scan(stored any) error {
	if c.codec == nil {
		return errUnbound
	}
	return c.codec.Scan(stored)
}

// Value implements driver.Valuer.
func (c column) Value() (driver.Value, error) {
	if c.codec == nil {
		return nil, errUnbound
	}
	return c.codec.Value()
}

type scalar interface {
	~string | ~int | ~int64 | ~bool | ~[]byte
}

// plain stores a field as it is.
func plain[T scalar](field *T) column { return column{plainCodec[T]{field}} }

type plainCodec[T scalar] struct{ field *T }

func (c plainCodec[T]) Value() (driver.Value, error) {
	return driver.DefaultParameterConverter.ConvertValue(*c.field)
}

func (c plainCodec[T]) Scan(stored any) error {
	var value sql.Null[T]
	err := value.Scan(stored)
	*c.field = value.V
	return err
}

// asJSON stores a field as JSON text.
func asJSON[T any](field *T) column { return column{jsonCodec{field}} }

type jsonCodec struct{ field any }

func (c jsonCodec) Value() (driver.Value, error) {
	text, err := json.Marshal(c.field)
	return string(text), err
}

func (c jsonCodec) Scan(stored any) error {
	var text sql.NullString
	if err := text.Scan(stored); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.field)
}

// millis is the stored form of a time: milliseconds since 1970, and 0 for the zero time.
func millis(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.UnixMilli()
}

// asTime stores a time as millis does. It reads back in UTC.
func asTime(field *time.Time) column { return column{timeCodec{field}} }

type timeCodec struct{ field *time.Time }

func (c timeCodec) Value() (driver.Value, error) { return millis(*c.field), nil }

func (c timeCodec) Scan(stored any) error {
	var milliseconds sql.NullInt64
	if err := milliseconds.Scan(stored); err != nil {
		return err
	}
	*c.field = time.Time{}
	if milliseconds.Int64 != 0 {
		*c.field = time.UnixMilli(milliseconds.Int64).UTC()
	}
	return nil
}

// asDuration stores a duration in milliseconds.
func asDuration(field *time.Duration) column { return column{durationCodec{field}} }

type durationCodec struct{ field *time.Duration }

func (c durationCodec) Value() (driver.Value, error) { return c.field.Milliseconds(), nil }

func (c durationCodec) Scan(stored any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(stored)
	*c.field = time.Duration(milliseconds.Int64) * time.Millisecond
	return err
}
