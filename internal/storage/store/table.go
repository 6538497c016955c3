package store

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/jmoiron/sqlx/reflectx"
)

// table reads records of one type by column name.
//
// Row is a struct with a tagged field for each column. A bind function points those at a record's fields, so that
// one mapping serves both reads and writes.
type table[Record, Row any] struct {
	bind func(columnKey, *Record) Row
	// selectAll is "SELECT every column FROM the table ".
	selectAll string
}

// newTable takes an expression, with its AS, for each of Row's fields whose tag has the option "computed".
func newTable[Record, Row any](from string, bind func(columnKey, *Record) Row, computed ...string) table[Record, Row] {
	var row Row
	columns := append(columnNames(row), computed...)
	return table[Record, Row]{bind: bind, selectAll: "SELECT " + strings.Join(columns, ", ") + " FROM " + from + " "}
}

// get returns the first record that the clauses after FROM select, or ErrNotFound.
func (t table[Record, Row]) get(ctx context.Context, q querier, clauses string, args ...any) (Record, error) {
	records, err := t.list(ctx, q, clauses, args...)
	var none Record
	if err != nil {
		return none, err
	}
	if len(records) == 0 {
		return none, ErrNotFound
	}
	return records[0], nil
}

// list returns the records that the clauses after FROM select.
func (t table[Record, Row]) list(ctx context.Context, q querier, clauses string, args ...any) ([]Record, error) {
	return t.query(ctx, q, t.selectAll+clauses, args...)
}

// query returns the records of a whole query. A field whose column the query leaves out stays zero.
func (t table[Record, Row]) query(ctx context.Context, q querier, query string, args ...any) ([]Record, error) {
	var records []Record
	err := q.read(ctx, query, func(ctx context.Context) error {
		records = nil
		rows, err := q.db.QueryxContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var record Record
			row := t.bind(q.key, &record)
			if err := rows.StructScan(&row); err != nil {
				return err
			}
			records = append(records, record)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// rowFields caches the tagged fields of each row type.
var rowFields = reflectx.NewMapper("db")

// columnNames returns the stored columns of a row, with those of the rows that it embeds.
func columnNames(row any) []string {
	var names []string
	for _, field := range rowFields.TypeMap(reflect.TypeOf(row)).Index {
		_, isComputed := field.Options["computed"]
		if field.Field.Tag.Get("db") != "" && !isComputed {
			names = append(names, field.Name)
		}
	}
	return names
}

// insertStatement returns "INSERT INTO table (a, b) VALUES (:a, :b)" for a row's columns.
func insertStatement(table string, row any) string { return insertColumns(table, columnNames(row)) }

func insertColumns(table string, columns []string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (:%s)",
		table, strings.Join(columns, ", "), strings.Join(columns, ", :"))
}

// assignments returns "a = :a, b = :b" for some columns.
func assignments(columns []string) string {
	terms := make([]string, len(columns))
	for i, name := range columns {
		terms[i] = name + " = :" + name
	}
	return strings.Join(terms, ", ")
}
