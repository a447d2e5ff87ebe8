package tideline_test

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"tideline"
)

func fits[D tideline.Kind](client *tideline.Client, name string) error {
	return errorOf(tideline.OpenDomain[D](context.Background(), client, name))
}

func TestADomainOpensAsItsKindAlone(t *testing.T) {
	client := open(t)
	kinds := []func(*tideline.Client, string) error{
		fits[Commits], fits[Primary], fits[tideline.Hybrid], fits[tideline.Seconds],
		fits[tideline.Millis], fits[tideline.Micros], fits[tideline.Nanos],
	}
	for i, typ := range []string{"BIGINT", "PostgresLsn", "HYBRID", "TIMESTAMP(0)",
		"EpochMillis", "TIMESTAMP(6) WITH TIME ZONE", "DateTime64(9, 'Asia/Tokyo')"} {
		f := newFixture[tideline.Any](client, typ, "RETAIN HISTORY FOREVER")
		for j, fits := range kinds {
			if err := fits(client, f.name); i == j {
				check(err)
			} else {
				wantError(t, err, tideline.ErrDomainMismatch)
			}
		}
	}
	must(client.SQL(t.Context(), `CREATE TIME DOMAIN "It's ""odd"" \%" (TYPE PG_LSN)`))
	odd := must(tideline.OpenDomain[Primary](t.Context(), client, `It's "odd" \%`))
	check(odd.AcceptRestart(t.Context()))
	wantError(t, fits[Commits](client, "fixture"), tideline.ErrUnknownObject)
}

func TestIDsKeepApartDomainsThatShareAType(t *testing.T) {
	ctx, client := t.Context(), open(t)
	for _, typ := range []string{"COUNTER", "PG_LSN", "TIMESTAMP(3)"} {
		a := newFixture[tideline.Any](client, typ, "RETAIN HISTORY FOREVER")
		b := newFixture[tideline.Any](client, typ, "RETAIN HISTORY FOREVER")
		noWait := tideline.ReadOptions[tideline.Any]{NoWait: true}
		for _, err := range []error{
			errorOf(a.At(1).Compare(b.At(1))),
			errorOf(a.Compare(ctx, b.At(1), b.At(2))),
			errorOf(a.Check(ctx, b.At(1))),
			errorOf(a.Timeline(b.name).TS(ctx)),
			errorOf(a.Collections(b.name).Frontiers(ctx)),
			a.Timeline(b.name).Finalize(ctx, b.At(1)),
			a.Collections(b.name).AdvanceThrough(ctx, b.At(1)),
			a.Collections(b.name).Acquire(ctx, noWait, nil),
		} {
			wantError(t, err, tideline.ErrDomainMismatch)
		}
		want(t, b.holds(), 0)
	}
	a := newFixture[Commits](client, "COUNTER", "UPPER 1")
	b := newFixture[Commits](client, "COUNTER", "UPPER AUTO")
	_, err := a.Collections(b.name).OpenWrite(ctx, plainWrite)
	wantError(t, err, tideline.ErrDomainMismatch)
	want(t, b.writes(), 0)
}

func TestAHandleChangesNothingInAnotherDomain(t *testing.T) {
	ctx, client := t.Context(), open(t)
	ours := newFixture[Commits](client, "COUNTER", "UPPER 1")
	theirs := newFixture[Commits](client, "COUNTER", "UPPER 1")
	check(theirs.collection.Hold(ctx, theirs.name, theirs.At(0), tideline.HoldOptions{}))
	misnamed, plain := ours.Collections(theirs.name), tideline.AdvanceOptions{}
	right, wrong := theirs.Global().StartNext(ctx, 1), ours.Timeline(theirs.name).StartNext(ctx, 1)
	want(t, must(right.Wait()), theirs.At(1))
	for _, err := range []error{
		errorOf(wrong.Wait()),
		errorOf(ours.Advance(ctx, plain, misnamed.Closed())),
		errorOf(ours.Advance(ctx, plain, theirs.collection.Closed())),
		errorOf(theirs.Advance(ctx, plain, misnamed.Closed())),
		errorOf(misnamed.Claim(ctx)),
		errorOf(ours.collection.Claim(ctx, theirs.name)),
	} {
		wantError(t, err, tideline.ErrDomainMismatch)
	}
	want(t, must(theirs.Global().Next(ctx, 1)), theirs.At(2))
	want(t, must(theirs.collection.Frontiers(ctx))[0].Upper, theirs.At(1))
}

func TestABareNumberIsNoDuration(t *testing.T) {
	ctx, f := t.Context(), counter(t, "UPPER 1")
	errs := []error{
		errorOf(tideline.Open(ctx, tideline.Config{Timeout: 5})),
		errorOf(tideline.Open(ctx, tideline.Config{Lease: 5})),
		f.collection.Hold(ctx, f.name, f.At(0), tideline.HoldOptions{TTL: 60}),
		errorOf(f.collection.Read(ctx, tideline.ReadOptions[Commits]{Timeout: 5})),
	}
	for _, err := range f.collection.Watch(ctx, tideline.WatchOptions{Progress: 1}) {
		errs = append(errs, err)
	}
	for _, err := range errs {
		wantError(t, err, tideline.ErrInvalidArgument)
		want(t, strings.Contains(err.Error(), "nanoseconds"), true)
	}
}

func TestAPasswordNeedsAUser(t *testing.T) {
	_, err := tideline.Open(t.Context(), tideline.Config{Password: "secret"})
	wantError(t, err, tideline.ErrInvalidArgument)
}

func TestAnAbsentTimestampClosesNothing(t *testing.T) {
	f, absent := counter(t, "UPPER 1"), timestamp{}
	wantError(t, f.collection.AdvanceThrough(t.Context(), absent), tideline.ErrInvalidArgument)
	report := f.collection.To(f.At(5)).From(absent)
	_, err := f.Advance(t.Context(), tideline.AdvanceOptions{}, report)
	wantError(t, err, tideline.ErrInvalidArgument)
	wantError(t, errorOf(absent.Compare(absent)), tideline.ErrDomainMismatch)
	want(t, must(f.collection.Frontiers(t.Context()))[0].Upper, f.At(1))
}

func TestADomainOutlivesItsRestarts(t *testing.T) {
	ctx := t.Context()
	f := newFixture[Primary](open(t), "PG_LSN", "RETAIN HISTORY FOREVER")
	timeline, shared, abandoned := f.Global(), f.At(0x400), f.At(0x900)
	check(f.collection.AdvanceThrough(ctx, abandoned))
	want(t, must(timeline.TS(ctx)), abandoned)

	f.elsewhere("ALTER TIME DOMAIN $ RESTART AT '0/500'")
	fork := must(timeline.TS(ctx))
	want(t, fork.Ticks(), 0x500)
	want(t, must(f.Compare(ctx, shared, fork)), -1)
	for _, err := range []error{
		errorOf(fork.Compare(abandoned)),
		errorOf(f.Compare(ctx, fork, abandoned)),
		errorOf(f.Compare(ctx, shared, abandoned)),
		f.collection.AdvanceThrough(ctx, f.At(0x901)),
	} {
		wantError(t, err, tideline.ErrDomainMismatch)
	}
	asOf := tideline.ReadOptions[Primary]{AsOf: shared}
	want(t, must(f.collection.Read(ctx, asOf)).TS, fork.Add(-0x100))

	// More than the 16 ids that a domain remembers, while the handle is idle.
	for range 20 {
		f.elsewhere("ALTER TIME DOMAIN $ RESTART AT '0/500'")
	}
	want(t, must(timeline.TS(ctx)).Ticks(), 0x500)
	check(f.AcceptRestart(ctx))
	check(f.collection.AdvanceThrough(ctx, f.At(0x600)))
	want(t, must(timeline.TS(ctx)), f.At(0x600))
}

func TestADomainKeepsToTheOneThatItOpened(t *testing.T) {
	ctx := t.Context()
	f := newFixture[Primary](open(t), "PG_LSN", "RETAIN HISTORY FOREVER")
	reader := must(tideline.Open(ctx, tideline.Config{}))
	defer reader.Close()
	domain := must(tideline.OpenDomain[Primary](ctx, reader, f.name))
	f.sql("DROP TIME DOMAIN $ CASCADE")
	f.sql("CREATE TIME DOMAIN $ (TYPE PG_LSN)")
	wantError(t, errorOf(domain.Global().TS(ctx)), tideline.ErrUnknownObject)
	wantError(t, domain.AcceptRestart(ctx), tideline.ErrUnknownObject)
}

func TestTokens(t *testing.T) {
	for _, ts := range []tideline.Timestamp[tideline.Any]{
		{}, tideline.NewTimestamp(1, -5), tideline.NewTimestamp(math.MaxUint32, math.MaxInt64),
	} {
		var back timestamp
		check(json.Unmarshal(must(json.Marshal(ts)), &back))
		want(t, back.Untyped(), ts)
	}
	for _, token := range []string{"", "t1", "x00000001000001b8dac5b400",
		"t00000001000001B8DAC5B400", "t00000000000001b8dac5b400", "t00000001+00001b8dac5b400"} {
		wantError(t, errorOf(tideline.ParseToken(token)), tideline.ErrInvalidArgument)
	}
}

func TestAddDoesNotWrap(t *testing.T) {
	for ticks, step := range map[int64]int64{math.MaxInt64: 1, math.MinInt64: -1} {
		ts := tideline.NewTimestamp(1, ticks)
		want(t, ts.Add(0), ts)
		wantError(t, panicOf(func() { ts.Add(step) }).(error), tideline.ErrOutOfRange)
	}
}
