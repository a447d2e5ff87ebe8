package tideline_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"tideline"
)

type (
	Commits struct{ tideline.Counter }
	Primary struct{ tideline.LSN }
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

// connect opens a client on the addresses in TIDELINE_CONNECT, and runs the statements.
func connect(statements ...string) (context.Context, *tideline.Client) {
	ctx := context.Background()
	client := must(tideline.Open(ctx, tideline.Config{Application: "example"}))
	for _, statement := range statements {
		must(client.SQL(ctx, statement))
	}
	return ctx, client
}

func ExampleTimeline_Next() {
	ctx, client := connect("CREATE TIME DOMAIN steps (TYPE COUNTER)")
	defer client.Close()
	steps := must(tideline.OpenDomain[Commits](ctx, client, "steps")).Global()

	first := must(steps.Next(ctx, 10))
	now := must(steps.TS(ctx))
	fmt.Println(first.Ticks(), now.Ticks(), now == first.Add(9))
	// Output: 1 10 true
}

func ExampleTimeline_StartNext() {
	ctx, client := connect("CREATE TIME DOMAIN rows (TYPE COUNTER)")
	defer client.Close()
	rows := must(tideline.OpenDomain[Commits](ctx, client, "rows")).Global()

	pending := make([]tideline.Pending[Commits], 1000)
	for i := range pending {
		pending[i] = rows.StartNext(ctx, 1)
	}
	distinct := map[tideline.Timestamp[Commits]]bool{}
	for i := range pending {
		distinct[must(pending[i].Wait())] = true
	}
	fmt.Println(len(distinct))
	// Output: 1000
}

func ExampleCollections_Acquire() {
	ctx, client := connect("CREATE TIME DOMAIN shop (TYPE COUNTER)",
		"CREATE COLLECTION stock (TIME DOMAIN shop, UPPER 1)")
	defer client.Close()
	stock := must(tideline.OpenDomain[Commits](ctx, client, "shop")).Collections("stock")

	err := stock.Acquire(ctx, tideline.ReadOptions[Commits]{},
		func(ctx context.Context, hold *tideline.Hold[Commits]) error {
			fmt.Println("reading at", hold.TS.Ticks())
			_, operator := connect("DROP COLLECTION stock CASCADE")
			return operator.Close()
		})
	fmt.Println("must read again:", errors.Is(err, tideline.ErrHoldLost))
	// Output:
	// reading at 0
	// must read again: true
}

func ExampleCollections_Write() {
	ctx, client := connect("CREATE TIME DOMAIN bank (TYPE COUNTER)",
		"CREATE COLLECTION accounts (TIME DOMAIN bank, UPPER AUTO)")
	defer client.Close()
	accounts := must(tideline.OpenDomain[Commits](ctx, client, "bank")).Collections("accounts")

	for range 2 {
		ts := must(accounts.Write(ctx, tideline.WriteOptions[Commits]{Token: "transfer 81"},
			func(ctx context.Context, ts tideline.Timestamp[Commits]) error {
				fmt.Println("writing at", ts.Ticks())
				return nil
			}))
		fmt.Println("finished", ts.Ticks())
	}
	// Output:
	// writing at 1
	// finished 1
	// finished 1
}

func ExampleCollections_Watch() {
	ctx, client := connect("CREATE TIME DOMAIN feed (TYPE COUNTER)",
		"CREATE COLLECTION events (TIME DOMAIN feed, UPPER 1, RETAIN HISTORY FOREVER)")
	defer client.Close()
	feed := must(tideline.OpenDomain[Commits](ctx, client, "feed"))
	events := feed.Collections("events")

	for update, err := range events.Watch(ctx, tideline.WatchOptions{}) {
		check(err)
		upper := update.Frontiers[0].Upper
		fmt.Println("upper", upper.Ticks())
		if upper == feed.At(10) {
			break
		}
		check(events.AdvanceThrough(ctx, feed.At(9)))
	}
	// Output:
	// upper 1
	// upper 10
}

func ExampleDomain_Advance() {
	ctx, client := connect("CREATE TIME DOMAIN wal (TYPE PG_LSN)",
		"CREATE COLLECTION mirror (TIME DOMAIN wal, UPPER '0/100')")
	defer client.Close()
	wal := must(tideline.OpenDomain[Primary](ctx, client, "wal"))
	mirror := wal.Collections("mirror")

	must(mirror.Claim(ctx))
	_, err := wal.Advance(ctx, tideline.AdvanceOptions{}, mirror.To(wal.At(900)).From(wal.At(500)))
	if gap := new(tideline.Error); errors.As(err, &gap) {
		fmt.Println(gap.Code, gap.Collection, gap.Upper.Ticks())
	}
	// Output: upper_mismatch mirror 256
}

func ExampleDomain_Reclock() {
	ctx, client := connect("CREATE TIME DOMAIN source (TYPE PG_LSN)",
		"CREATE TIME DOMAIN sink (TYPE COUNTER)")
	defer client.Close()
	source := must(tideline.OpenDomain[Primary](ctx, client, "source"))
	sink := must(tideline.OpenDomain[Commits](ctx, client, "sink"))

	check(sink.Bind(ctx, source.At(4096).Untyped(), sink.At(7), 0))
	fmt.Println(must(sink.Reclock(ctx, source.At(4000).Untyped())).Ticks())
	// Output: 7
}

func ExampleParseToken() {
	ctx, client := connect()
	defer client.Close()
	clock := must(tideline.OpenDomain[tideline.Millis](ctx, client, "mz_epoch_ms"))

	token := clock.At(1893456000000).String()
	fmt.Println(token, must(clock.Check(ctx, must(tideline.ParseToken(token)))).Ticks())
	// Output: t00000001000001b8dac5b400 1893456000000
}
