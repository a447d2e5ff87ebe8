package tideline_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"tideline"
)

type (
	hold      = tideline.Hold[Commits]
	timestamp = tideline.Timestamp[Commits]
)

var (
	plainRead  tideline.ReadOptions[Commits]
	plainWrite tideline.WriteOptions[Commits]
	errStore   = errors.New("the store failed")
)

func counter(t *testing.T, options string) fixture[Commits] {
	return newFixture[Commits](open(t), "COUNTER", options)
}

func (f fixture[D]) holds() (count int) {
	for _, row := range f.sql("EXPLAIN COMPACTION FOR $") {
		if row[1] == "session" {
			count++
		}
	}
	return count
}

func (f fixture[D]) writes() int { return len(f.sql("SHOW WRITES LIKE '$'")) }

func panicOf(run func()) (recovered any) {
	defer func() { recovered = recover() }()
	run()
	return nil
}

func TestAHoldEndsWithItsScope(t *testing.T) {
	f := counter(t, "UPPER 1")
	for _, outcome := range []error{nil, errStore} {
		var escaped *hold
		var scope context.Context
		read := func(ctx context.Context, h *hold) error {
			escaped, scope = h, ctx
			want(t, f.holds(), 1)
			want(t, h.Trusted() > 0, true)
			return outcome
		}
		want(t, f.collection.Acquire(t.Context(), plainRead, read), outcome)
		want(t, f.holds(), 0)
		want(t, escaped.Trusted(), 0)
		want(t, scope.Err(), context.Canceled)
	}
}

func TestAPanicReleasesAHold(t *testing.T) {
	f := counter(t, "UPPER 1")
	want[any](t, panicOf(func() {
		f.collection.Acquire(t.Context(), plainRead, func(context.Context, *hold) error {
			panic(errStore)
		})
	}), errStore)
	want(t, f.holds(), 0)
}

func TestACancelledScopeFailsAndReleases(t *testing.T) {
	f := counter(t, "UPPER 1")
	ctx, cancel := context.WithCancel(t.Context())
	err := f.collection.Acquire(ctx, plainRead, func(context.Context, *hold) error {
		cancel()
		return nil
	})
	wantError(t, err, tideline.ErrCancelled, context.Canceled)
	want(t, f.holds(), 0)
}

func TestALostHoldEndsItsContextAndFailsItsScope(t *testing.T) {
	for _, outcome := range []error{nil, errStore} {
		t.Run(fmt.Sprint(outcome), func(t *testing.T) {
			f := counter(t, "UPPER 1")
			read := func(ctx context.Context, h *hold) error {
				f.elsewhere("DROP COLLECTION $ CASCADE")
				check(f.client.Ping(t.Context())) // The news comes with the next answer.
				<-ctx.Done()
				wantError(t, context.Cause(ctx), tideline.ErrHoldLost)
				want(t, h.Trusted(), 0)
				return outcome
			}
			err := f.collection.Acquire(t.Context(), plainRead, read)
			wantError(t, err, tideline.ErrHoldLost)
			want(t, errors.Is(err, errStore), outcome != nil)
		})
	}
}

func TestClosingFailsAScope(t *testing.T) {
	f := counter(t, "UPPER 1")
	err := f.collection.Acquire(t.Context(), plainRead, func(ctx context.Context, h *hold) error {
		f.client.Close()
		want(t, ctx.Err(), context.Canceled)
		want(t, h.Trusted(), 0)
		return nil
	})
	wantError(t, err, tideline.ErrClosed)
}

func TestAWriteIsFinishedOnlyIfTheStoreHasAllOrNone(t *testing.T) {
	f := counter(t, "UPPER AUTO")
	for outcome, open := range map[error]int{
		nil:      0,
		errStore: 1,
		errors.Join(errStore, tideline.ErrNothingWritten): 0,
	} {
		write := func(context.Context, timestamp) error {
			want(t, f.writes(), 1)
			return outcome
		}
		ts, err := f.collection.Write(t.Context(), plainWrite, write)
		wantError(t, err, outcome)
		want(t, f.writes(), open)
		check(f.Finish(t.Context(), ts, 0))
		want(t, f.writes(), 0)
	}
}

func TestAPanicLeavesAWriteOpen(t *testing.T) {
	f := counter(t, "UPPER AUTO")
	want[any](t, panicOf(func() {
		f.collection.Write(t.Context(), plainWrite, func(context.Context, timestamp) error {
			panic(errStore)
		})
	}), errStore)
	want(t, f.writes(), 1)
}

func TestACompleteWriteIsFinishedDespiteCancelAndClose(t *testing.T) {
	f := counter(t, "UPPER AUTO")
	writer := must(tideline.Open(t.Context(), tideline.Config{}))
	ctx, cancel := context.WithCancel(t.Context())
	collection := must(tideline.OpenDomain[Commits](ctx, writer, f.name)).Collections(f.name)
	_, err := collection.Write(ctx, plainWrite, func(context.Context, timestamp) error {
		cancel()
		return nil
	})
	writer.Close()
	wantError(t, err, context.Canceled)
	eventually(t, "the write to end", func() bool { return f.writes() == 0 })
}

func TestALostWriteDoesNotRunAgain(t *testing.T) {
	f := counter(t, "UPPER AUTO, WRITE TIMEOUT '10ms'")
	once := tideline.WriteOptions[Commits]{Token: "once"}
	must(f.collection.OpenWrite(t.Context(), once))
	eventually(t, "the write to time out", func() bool { return f.writes() == 0 })
	_, err := f.collection.Write(t.Context(), once, func(context.Context, timestamp) error {
		return errStore
	})
	wantError(t, err, tideline.ErrHoldLost)
}
