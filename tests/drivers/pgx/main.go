// Drives Tideline with pgx. ../test_programs.py describes the modes.
package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
)

const (
	read     = "SELECT ts() FROM orders"
	readAsOf = read + " AS OF $1"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func equal[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

func sqlState(err error) string {
	var refusal *pgconn.PgError
	if !errors.As(err, &refusal) {
		panic(fmt.Sprintf("got %v, want an error from the server", err))
	}
	return refusal.Code
}

// The timestamp of a read that is ready.
func readTs(row pgx.Row) (ts int64) {
	var domain, shown string
	var ready bool
	check(row.Scan(&ts, &domain, &shown, &ready))
	equal(ready, true)
	return ts
}

func checkTransaction(conn *pgx.Conn) {
	must(conn.Exec(ctx, "SET timeline = team"))
	options := pgx.TxOptions{IsoLevel: pgx.Serializable, AccessMode: pgx.ReadOnly}
	tx := must(conn.BeginTx(ctx, options))
	equal(readTs(tx.QueryRow(ctx, read)), 25)
	must(tx.Exec(ctx, "SELECT finalize($1, $2)", 26, "steps"))
	savepoint := must(tx.Begin(ctx))
	equal(readTs(savepoint.QueryRow(ctx, read)), 25)
	check(savepoint.Rollback(ctx))
	check(tx.Commit(ctx))
	equal(readTs(conn.QueryRow(ctx, read)), 26)
	must(conn.Exec(ctx, "RESET timeline"))
}

func checkParameters(conn *pgx.Conn) {
	midnight := time.Date(2020, 6, 1, 0, 0, 0, 0, time.UTC)
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe,
		pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		for ts := int64(10); ts < 20; ts++ {
			equal(readTs(conn.QueryRow(ctx, readAsOf, mode, ts)), ts)
		}
		for _, value := range []any{midnight.UnixMilli(), "2020-06-01", midnight.Format(time.RFC3339Nano)} {
			row := conn.QueryRow(ctx, "SELECT ts() FROM events AS OF $1", mode, value)
			equal(readTs(row), midnight.UnixMilli())
		}
		equal(sqlState(conn.QueryRow(ctx, readAsOf, mode, 7).Scan()), "72000")
	}
	check(conn.DeallocateAll(ctx))
}

func checkBatch(conn *pgx.Conn) {
	var batch pgx.Batch
	for _, ts := range []int64{11, 12, 7} {
		batch.Queue(readAsOf, ts)
	}
	batch.Queue("ADVANCE COLLECTION orders TO $1", 99) // skipped, as checkSubscribe sees
	results := conn.SendBatch(ctx, &batch)
	equal(readTs(results.QueryRow()), 11)
	equal(readTs(results.QueryRow()), 12)
	equal(sqlState(results.Close()), "72000")
}

func checkSubscribe(conn, other *pgx.Conn) {
	rows := must(conn.Query(ctx, "SUBSCRIBE TO orders"))
	for _, upper := range []int64{31, 32, 33} {
		equal(rows.Next(), true)
		equal(must(rows.Values())[3].(int64), upper)
		if upper < 33 {
			must(other.Exec(ctx, "ADVANCE COLLECTION orders TO $1", upper+1))
		}
	}
	check(conn.PgConn().CancelRequest(ctx))
	equal(rows.Next(), false)
	equal(sqlState(rows.Err()), "57014")
	check(conn.Ping(ctx))
}

func checkNotice(url string) {
	config := must(pgx.ParseConfig(url))
	var notice string
	config.OnNotice = func(_ *pgconn.PgConn, got *pgconn.Notice) { notice = got.Message }
	conn := must(pgx.ConnectConfig(ctx, config))
	must(conn.Exec(ctx, "CREATE TIMELINE IF NOT EXISTS team"))
	equal(strings.Contains(notice, "already exists"), true)
}

func checkPools(url string) {
	pool := must(pgxpool.New(ctx, url))
	defer pool.Close()
	check(pool.Ping(ctx))
	equal(readTs(pool.QueryRow(ctx, readAsOf, 20)), 20)

	db := must(sql.Open("pgx", url))
	defer db.Close()
	check(db.Ping())
	equal(readTs(db.QueryRow(readAsOf, 21)), 21)
}

func session(url string) {
	conn := must(pgx.Connect(ctx, url))
	checkTransaction(conn)
	checkParameters(conn)
	checkBatch(conn)
	checkSubscribe(conn, must(pgx.Connect(ctx, url)))
	checkNotice(url)
	checkPools(url)
	fmt.Println("passed")
}

func keep(url, collection string) {
	conn := must(pgx.Connect(ctx, url))
	must(conn.Exec(ctx, "SET timeline = team"))
	tx := must(conn.Begin(ctx))
	rows := must(must(pgx.Connect(ctx, url)).Query(ctx, "SUBSCRIBE TO $1", collection))
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		must(tx.Exec(ctx, "ADVANCE COLLECTION "+collection+" TO $1", input.Text()))
		for upper := ""; upper != input.Text(); upper = fmt.Sprint(must(rows.Values())[3]) {
			if !rows.Next() {
				panic(rows.Err())
			}
		}
		fmt.Println(readTs(tx.QueryRow(ctx, read)))
	}
	check(tx.Commit(ctx))
	fmt.Println(readTs(conn.QueryRow(ctx, read)))
}

func doubt(url, statement string) {
	pool := must(pgxpool.New(ctx, url+"?pool_max_conns=1"))
	defer pool.Close()
	var before, after int64
	check(pool.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&before))
	_, err := pool.Exec(ctx, statement)
	check(pool.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&after))
	fmt.Println(sqlState(err), before == after)
}

func login(url string) {
	var user string
	check(must(pgx.Connect(ctx, url)).QueryRow(ctx, "SELECT current_user").Scan(&user))
	fmt.Println(user)
}

func main() {
	url := "postgresql://app@" + os.Args[2] + "/x"
	switch os.Args[1] {
	case "login":
		login(os.Args[2])
	case "session":
		session(url + "?target_session_attrs=primary")
	case "keep":
		keep(url, os.Args[3])
	case "doubt":
		doubt(url, os.Args[3])
	}
}
