package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"cubby/internal/core"
)

const (
	maxConnections = 8
	// connectionLifetime bounds how long a host stays with a server that has become read-only.
	connectionLifetime = 5 * time.Minute
)

// sessionSettings are set by a statement, since PgBouncer refuses them as start-up parameters.
// The timeout frees the locks of a host that is cut off. Without synchronous_commit, a crash or a failover
// would lose writes that were reported as done.
const sessionSettings = `SELECT set_config('idle_in_transaction_session_timeout', '10s', false),
	set_config('synchronous_commit', CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN 'on'
		ELSE current_setting('synchronous_commit') END, false)`

// ErrFenced is returned for each write of a host that the other hosts have marked lost.
var ErrFenced = core.Errorf(core.CodeNotReady,
	"this host has lost its lease, and is joining the fleet again; try again")

// OpenPostgres connects to a fleet's database, and brings its schema up to date.
//
// Writes are serializable, and are retried when they collide. So they behave as if there were one writer, as on SQLite.
func OpenPostgres(ctx context.Context, address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The cause is dropped, since it quotes the address, which may hold a password.
		return nil, errors.New(
			"it is not a URL such as postgres://cubby@db.example/cubby, or names a file that cannot be read")
	}
	config.ConnectTimeout = 5 * time.Second
	// During a failover, the address may lead to a standby for a while.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	config.RuntimeParams["application_name"] = "cubby"
	connector := postgresConnector{stdlib.GetConnector(*config)}

	s := newStore(&database{isPostgres: true, db: openPool(connector, maxConnections), leaseDB: openPool(connector, 1)})
	s.pruner = startTokenPruner(s.db)
	if err := s.migratePostgres(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func openPool(connector driver.Connector, connections int) *sqlx.DB {
	db := sqlx.NewDb(sql.OpenDB(connector), "pgx")
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxLifetime(connectionLifetime)
	return db
}

func (s *database) migratePostgres(ctx context.Context) error {
	if err := s.db.PingContext(ctx); err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return fmt.Errorf("set up the migrations' lock: %w", err)
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, s.db.DB, postgresMigrations{},
		goose.WithSessionLocker(locker))
	if err != nil {
		return fmt.Errorf("load the migrations: %w", err)
	}
	if err := s.awaitOlderHosts(ctx, provider); err != nil {
		return err
	}
	return migrate(ctx, provider)
}

// postgresConnector makes connections that have sessionSettings and accept any string.
type postgresConnector struct{ driver.Connector }

// Connect implements driver.Connector.
func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	session := postgresConn{conn.(*stdlib.Conn)}
	if _, err := session.ExecContext(ctx, sessionSettings, nil); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the session: %w", err), session.Close())
	}
	return session, nil
}

type postgresConn struct{ *stdlib.Conn }

// CheckNamedValue replaces NUL and invalid UTF-8, which a caller or a guest may send and PostgreSQL's text cannot hold.
func (postgresConn) CheckNamedValue(argument *driver.NamedValue) error {
	value, err := driver.DefaultParameterConverter.ConvertValue(argument.Value)
	if err != nil {
		return err
	}
	if text, ok := value.(string); ok {
		value = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	}
	argument.Value = value
	return nil
}
