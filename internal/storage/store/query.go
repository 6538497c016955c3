package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
)

// querier runs statements, on the database or in a transaction.
type querier struct {
	db interface {
		sqlx.ExtContext
		PrepareNamedContext(ctx context.Context, statement string) (*sqlx.NamedStmt, error)
	}
	key columnKey
	// retriesReads is set on PostgreSQL outside a transaction. A transaction is retried as a whole.
	retriesReads bool
}

// statementError names the statement that failed. Values are always parameters, so it quotes no secret.
func statementError(statement string, err error) error {
	return fmt.Errorf("run %.60q: %w", statement, err)
}

// read runs a function that reads with one query, and retries it if the querier does.
func (q querier) read(ctx context.Context, query string, attempt func(context.Context) error) error {
	describedAttempt := func(ctx context.Context) error {
		err := attempt(ctx)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNotFound
		}
		if err != nil {
			return statementError(query, err)
		}
		return nil
	}
	if q.retriesReads {
		return withRetry(ctx, describedAttempt)
	}
	return describedAttempt(ctx)
}

// get returns a query's first row, or ErrNotFound. T is one column's type, or a struct with db tags.
func get[T any](ctx context.Context, q querier, query string, args ...any) (T, error) {
	var result T
	err := q.read(ctx, query, func(ctx context.Context) error {
		return sqlx.GetContext(ctx, q.db, &result, query, args...)
	})
	return result, err
}

// list returns all of a query's rows. T is one column's type, or a struct with db tags.
func list[T any](ctx context.Context, q querier, query string, args ...any) ([]T, error) {
	var results []T
	err := q.read(ctx, query, func(ctx context.Context) error {
		results = nil
		return sqlx.SelectContext(ctx, q.db, &results, query, args...)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// exists reports whether a query has any row.
func (q querier) exists(ctx context.Context, query string, args ...any) (bool, error) {
	return get[bool](ctx, q, "SELECT EXISTS ("+query+")", args...)
}

// exec runs a statement, which may match no row.
func (q querier) exec(ctx context.Context, statement string, args ...any) error {
	if _, err := q.db.ExecContext(ctx, statement, args...); err != nil {
		return statementError(statement, err)
	}
	return nil
}

// execAll runs statements in order, each with the same arguments.
func (q querier) execAll(ctx context.Context, statements []string, args ...any) error {
	for _, statement := range statements {
		if err := q.exec(ctx, statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// execOne runs a statement, and returns ErrNotFound if it matches no row.
func (q querier) execOne(ctx context.Context, statement string, args ...any) error {
	result, err := q.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return statementError(statement, err)
	}
	count, err := result.RowsAffected()
	if err != nil {
		return statementError(statement, err)
	}
	if count == 0 {
		return ErrNotFound
	}
	return nil
}

// execIf runs a conditional statement, and returns ErrConflict if it matches no row.
func (q querier) execIf(ctx context.Context, statement string, args ...any) error {
	err := q.execOne(ctx, statement, args...)
	if errors.Is(err, ErrNotFound) {
		return ErrConflict
	}
	return err
}

// execNamed is execOne for a statement whose :parameters are a row's columns.
func (q querier) execNamed(ctx context.Context, statement string, row any) error {
	bound, args, err := q.db.BindNamed(statement, row)
	if err != nil {
		return statementError(statement, err)
	}
	return q.execOne(ctx, bound, args...)
}

// insert adds a row, with all its columns, to a table.
func (q querier) insert(ctx context.Context, table string, row any) error {
	return q.execNamed(ctx, insertStatement(table, row), row)
}
