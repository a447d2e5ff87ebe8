package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"tideline/jepsen/history"
)

// Postgres is one connection of pgx to one gateway. It repeats nothing and never reconnects.
type Postgres struct {
	conn  *pgx.Conn
	visit *Visit
}

// The SQLSTATEs of docs/postgres.md that a fault can explain.
var codeOfState = map[string]string{
	"25006": history.NotLeader, "08007": "unavailable", "55P03": "timeout", "57014": "cancelled",
	"40001": history.HoldLost, "57P03": history.WrongCluster,
}

// DialPostgres fails with an error that says Elsewhere if the gateway does not serve.
func (c *Cluster) DialPostgres(gateway int) (*Postgres, *Error) {
	ctx, cancel := context.WithTimeout(context.Background(), SessionPatience)
	defer cancel()
	visit := c.Visit(gateway)
	conn, err := pgx.Connect(ctx, fmt.Sprintf(
		"postgresql://jepsen@%s/tideline?sslmode=disable&target_session_attrs=any&cluster=%s",
		c.Gateways[gateway].PG, c.ID))
	if err != nil {
		return nil, errorOfPostgres(err)
	}
	return &Postgres{conn, visit}, nil
}

func errorOfPostgres(err error) *Error {
	var refusal *pgconn.PgError
	if !errors.As(err, &refusal) {
		return &Error{Code: history.Disconnected, Message: err.Error()}
	}
	if code, known := codeOfState[refusal.Code]; known {
		return &Error{Code: code, Message: refusal.Message}
	}
	return &Error{Code: refusal.Code, Message: refusal.Message}
}

// Open says whether the connection stands.
func (p *Postgres) Open() bool {
	return !p.conn.IsClosed()
}

// InTransaction is the status that the gateway last sent.
func (p *Postgres) InTransaction() bool {
	return p.conn.PgConn().TxStatus() == 'T'
}

// Close sends Terminate, which ends the session's holds.
func (p *Postgres) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	p.conn.Close(ctx)
}

// Query runs a statement, and scans each row into `columns`.
func (p *Postgres) Query(columns []any, statement string, arguments ...any) *Error {
	ctx, cancel := context.WithTimeout(context.Background(), SessionPatience)
	defer cancel()
	asked := history.Now()
	rows, _ := p.conn.Query(ctx, statement, arguments...)
	if _, err := pgx.ForEachRow(rows, columns, func() error { return nil }); err != nil {
		return p.judge(err)
	}
	p.visit.Count(asked)
	return nil
}

// Subscribe calls `take` with each row, until the context ends or no row has come within `patience`.
// Only an end of the gateway's making is an error.
func (p *Postgres) Subscribe(ctx context.Context, collection string, patience time.Duration,
	take func(since, upper int64)) *Error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()
	var since, upper int64
	rows, _ := p.conn.Query(ctx, "SUBSCRIBE TO "+collection)
	_, err := pgx.ForEachRow(rows, []any{nil, nil, &since, &upper, nil, nil, nil, nil}, func() error {
		silence.Reset(patience)
		p.visit.lastAsked = history.Now()
		take(since, upper)
		return nil
	})
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil:
		return &Error{Code: malformed, Message: "the subscription came to an end"}
	}
	return p.judge(err)
}

func (p *Postgres) judge(err error) *Error {
	failure := errorOfPostgres(err)
	if p.Open() && failure.Lost() {
		return &Error{Code: malformed, Message: failure.Message}
	}
	if p.Open() {
		return failure
	}
	return p.visit.Explain(&Error{Code: history.Disconnected, Message: failure.Error()})
}
