package tideline_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tideline"
)

func together(count int, task func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Add(1)
		go func() {
			defer group.Done()
			task(i)
		}()
	}
	group.Wait()
}

func TestMergedCallsKeepRealTimeOrderWhileOthersGiveUp(t *testing.T) {
	timeline := counter(t, "UPPER 1").Global()
	var given sync.Map
	var highest atomic.Int64 // that a finished call has had
	together(200, func(i int) {
		for range 50 {
			timeout, count, before := patience, rand.Int64N(3)+1, highest.Load()
			if i%4 == 0 {
				timeout = rand.N(time.Millisecond)
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			first, err := timeline.Next(ctx, count)
			cancel()
			if err != nil {
				if i%4 != 0 {
					t.Error(err)
				}
				continue
			}
			last := first.Ticks() + count - 1
			now := must(timeline.TS(t.Context()))
			if first.Ticks() <= before || now.Ticks() < last {
				t.Errorf("%d, then next gave %v, then ts gave %v", before, first, now)
			}
			for ticks := first.Ticks(); ticks <= last; ticks++ {
				if _, twice := given.LoadOrStore(ticks, true); twice {
					t.Errorf("%d was given twice", ticks)
				}
			}
			highest.CompareAndSwap(before, last)
		}
	})
}

func TestPendingCallsThatAreTooLargeTogetherGoAlone(t *testing.T) {
	timeline := newFixture[Commits](open(t), "COUNTER, MAX JUMP 5", "UPPER 1").Global()
	pending := make([]tideline.Pending[Commits], 100)
	for i := range pending {
		pending[i] = timeline.StartNext(t.Context(), 5)
	}
	given := map[int64]bool{}
	for i := range pending {
		first := must(pending[i].Wait())
		want(t, must(pending[i].Wait()), first)
		given[first.Ticks()/5] = true
	}
	want(t, len(given), len(pending))
	wantError(t, errorOf(timeline.Next(t.Context(), 6)), tideline.ErrTooFarAhead)
	wantError(t, errorOf(timeline.Next(t.Context(), 0)), tideline.ErrInvalidArgument)
}

func TestAWaitEndsWithItsContextOrTheTimeout(t *testing.T) {
	client := mock(t, tideline.Config{Timeout: 50 * time.Millisecond}, map[string]handler{})
	all := client.Untyped()
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { return errorOf(all.Global().TS(ctx)) },
		func(ctx context.Context) error { return errorOf(all.Global().Next(ctx, 1)) },
		func(ctx context.Context) error { return errorOf(all.Collections("a").Frontiers(ctx)) },
	} {
		together(5, func(int) {
			wantError(t, call(context.Background()), context.DeadlineExceeded)
		})

		ctx, cancel := context.WithTimeout(t.Context(), patience)
		ctx, cancelFor := context.WithCancelCause(ctx)
		time.AfterFunc(100*time.Millisecond, func() { cancelFor(errStore) })
		for range 2 {
			wantError(t, call(ctx), tideline.ErrCancelled, context.Canceled, errStore)
		}
		cancel()
	}
}

func TestALateCallerOfABatchHasItsWholeTimeout(t *testing.T) {
	const timeout = 300 * time.Millisecond
	timeline := mock(t, tideline.Config{Timeout: timeout}, map[string]handler{}).Untyped().Global()
	together(4, func(i int) {
		time.Sleep(time.Duration(i) * timeout / 4)
		began := time.Now()
		wantError(t, errorOf(timeline.TS(context.Background())), context.DeadlineExceeded)
		want(t, time.Since(began) >= timeout, true)
	})
}

func TestCloseEndsCallsAndGoroutines(t *testing.T) {
	client := mock(t, tideline.Config{}, map[string]handler{})
	all := client.Untyped()
	want(t, clientStacks() != "", true)
	together(30, func(i int) {
		switch i % 3 {
		case 0:
			wantError(t, errorOf(all.Global().Next(t.Context(), 1)), tideline.ErrClosed)
		case 1:
			for _, err := range all.Collections("a").Watch(t.Context(), tideline.WatchOptions{}) {
				wantError(t, err, tideline.ErrClosed)
			}
		case 2:
			time.Sleep(50 * time.Millisecond)
			client.Close()
		}
	})
	wantError(t, errorOf(all.Global().TS(t.Context())), tideline.ErrClosed)
}

func TestAFailedOpenLeavesNoGoroutine(t *testing.T) {
	dead, release := reservePort()
	defer release()
	config := tideline.Config{Addresses: dead, Timeout: time.Millisecond}
	_, err := tideline.Open(t.Context(), config)
	wantError(t, err, tideline.ErrUnreachable)
	eventually(t, "the goroutines to end", func() bool { return clientStacks() == "" })
}

func TestALongAnswerComesWhole(t *testing.T) {
	f := counter(t, "UPPER 1")
	const count = 3000
	together(count, func(i int) {
		f.sql(fmt.Sprintf("CREATE CONSTANT COLLECTION $.%s%d", strings.Repeat("c", 200), i))
	})
	want(t, len(f.sql("SHOW COLLECTIONS LIKE '$.%'")), count)
}

func TestAPasswordDoesNotShow(t *testing.T) {
	config := tideline.Config{User: "dev", Password: "swordfish"}
	client := mock(t, config, map[string]handler{})
	client.Close()
	shown := fmt.Sprintf("%v %+v %#v %s %+v",
		config, config, config, must(json.Marshal(config)), client)
	want(t, strings.Contains(shown, "dev"), true)
	want(t, strings.Contains(shown, "swordfish"), false)
}
