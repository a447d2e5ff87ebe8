package tideline_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"

	"tideline"
)

type (
	array  = []any
	object = map[string]any
	// A handler gives the messages that answer a request.
	handler func(id any) array
)

func result(body any) handler {
	return func(id any) array { return array{array{1, id, nil, body}} }
}

func refusal(body any) handler {
	return func(id any) array { return array{array{1, id, body, nil}} }
}

// mock opens a client on a node that leaves a method unanswered unless it has a handler.
func mock(t *testing.T, config tideline.Config, handlers map[string]handler) *tideline.Client {
	node := object{"serves": true, "role": "leader", "cluster": "0123456789abcdef", "session": 1,
		"seen": array{1, 1}, "members": array{}, "of a later release": array{object{}}}
	for method, body := range (object{"status": node, "hello": node, "ping": nil, "bye": nil}) {
		if handlers[method] == nil {
			handlers[method] = result(body)
		}
	}
	config.Addresses = listen(t, func(conn net.Conn) {
		for reader := msgp.NewReader(conn); ; {
			request, err := reader.ReadIntf()
			if err != nil {
				return
			}
			if handle := handlers[request.(array)[2].(string)]; handle != nil {
				for _, message := range handle(request.(array)[1]) {
					conn.Write(must(msgp.AppendIntf(nil, message)))
				}
			}
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return openWithin(ctx, t, config)
}

func TestAResultOfTheWrongShapeIsRefused(t *testing.T) {
	ts := array{1, 5}
	nonsense := array{nil, "text", -1, 1.5, array{1}, array{0, 5}, array{1 << 32, 5}, array{1, "5"},
		array{1, uint64(math.MaxUint64)}, array{object{"name": 5}}, object{}, object{"ts": ts},
		object{"tag": "SHOW", "columns": array{"a"}, "rows": array{array{}}}}
	var current atomic.Int64
	handlers := map[string]handler{}
	for _, method := range strings.Fields("ts next read acquire frontiers claim sql watch") {
		handlers[method] = func(id any) array { return result(nonsense[current.Load()])(id) }
	}
	ctx, client := t.Context(), mock(t, tideline.Config{}, handlers)
	timeline, a := client.Untyped().Global(), client.Untyped().Collections("a")
	for i := range nonsense {
		current.Store(int64(i))
		errs := []error{
			errorOf(timeline.TS(ctx)),
			errorOf(timeline.Next(ctx, 1)),
			errorOf(a.OpenWrite(ctx, tideline.WriteOptions[tideline.Any]{})),
			errorOf(a.OpenWrite(ctx, tideline.WriteOptions[tideline.Any]{Token: "t"})),
			errorOf(a.Read(ctx, tideline.ReadOptions[tideline.Any]{})),
			a.Acquire(ctx, tideline.ReadOptions[tideline.Any]{}, nil),
			errorOf(a.Frontiers(ctx)),
			errorOf(a.Claim(ctx)),
			errorOf(client.SQL(ctx, "SHOW x")),
		}
		for _, err := range a.Watch(ctx, tideline.WatchOptions{}) {
			errs = append(errs, err)
		}
		for _, err := range errs {
			wantError(t, err, tideline.ErrProtocol)
		}
	}
}

func TestNextIsRefusedIfItWouldWrapOrGoBack(t *testing.T) {
	handlers := map[string]handler{
		"next": result(array{1, math.MaxInt64 - 1}), "ts": result(array{1, 5})}
	ctx, timeline := t.Context(), mock(t, tideline.Config{}, handlers).Untyped().Global()
	wantError(t, errorOf(timeline.Next(ctx, 3)), tideline.ErrProtocol)
	want(t, must(timeline.TS(ctx)), must(timeline.TS(ctx)))
	must(timeline.Next(ctx, 1))
	wantError(t, errorOf(timeline.Next(ctx, 1)), tideline.ErrWentBack)
	wantError(t, errorOf(timeline.TS(ctx)), tideline.ErrWentBack)
}

func TestWhatALaterReleaseAddsIsPassedOn(t *testing.T) {
	client := mock(t, tideline.Config{}, map[string]handler{
		"ts": func(id any) array {
			return append(array{array{2, "news", array{}}}, result(array{1, 5})(id)...)
		},
		"next":  refusal(object{"code": "too_hot", "message": "wait", "details": object{"c": 90}}),
		"claim": refusal("no map"),
	})
	all := client.Untyped()
	want(t, must(all.Global().TS(t.Context())).Ticks(), 5)
	wantError(t, errorOf(all.Global().Next(t.Context(), 1)), tideline.Code("too_hot"))
	wantError(t, errorOf(all.Collections("a").Claim(t.Context())), tideline.ErrProtocol)
}

func TestAMessageThatMakesNoSenseCostsOnlyTheConnection(t *testing.T) {
	nonsense := array{"HTTP/1.1 400", array{}, array{1}, array{7, 1, nil, nil},
		array{1, 0, nil, nil}, array{2, "session", array{5}}, array{2, "seen", nil},
		array{2, "frontiers", array{1}}, array{2, "heartbeat", array{}}, array{2, "rows", 1},
		msgp.Raw{0xc1}}
	var asked atomic.Int64
	client := mock(t, tideline.Config{}, map[string]handler{"ts": func(id any) array {
		if n := asked.Add(1); n%2 == 1 {
			return array{nonsense[n/2]}
		}
		return result(array{1, 5})(id)
	}})
	for range nonsense {
		want(t, must(client.Untyped().Global().TS(t.Context())).Ticks(), 5)
	}
	want(t, asked.Load(), int64(2*len(nonsense)))
}

func TestAHoldsContextEndsWithTheLease(t *testing.T) {
	var silent atomic.Bool
	client := mock(t, tideline.Config{Lease: 200 * time.Millisecond}, map[string]handler{
		"acquire": result(object{"ts": array{1, 5}, "ready": true, "hold": 2}),
		"release": result(nil),
		"ping": func(id any) array {
			if silent.Load() {
				return nil
			}
			return result(nil)(id)
		},
	})
	a := client.Untyped().Collections("a")
	err := a.Acquire(t.Context(), tideline.ReadOptions[tideline.Any]{},
		func(ctx context.Context, h *tideline.Hold[tideline.Any]) error {
			silent.Store(true)
			<-ctx.Done()
			eventually(t, "trust to end", func() bool { return h.Trusted() == 0 })
			return ctx.Err()
		})
	wantError(t, err, tideline.ErrHoldLost, context.Canceled)
}

// watchSlowly gives what a consumer sees if all these reports arrive while it is busy.
func watchSlowly(t *testing.T, reports array) (last []tideline.Frontier[tideline.Any], err error) {
	client := mock(t, tideline.Config{}, map[string]handler{
		"watch": result(array{}),
		"frontiers": func(id any) array {
			return append(array{array{2, "frontiers", reports}}, result(array{})(id)...)
		},
	})
	schema := client.Untyped().Collections("s.*")
	for update, err := range schema.Watch(t.Context(), tideline.WatchOptions{}) {
		if err != nil {
			return last, err
		}
		if last = update.Frontiers; len(last) == 0 {
			must(schema.Frontiers(t.Context()))
			client.Close()
		}
	}
	return last, nil
}

func TestASlowConsumerGetsTheLatestAndEveryDrop(t *testing.T) {
	at := func(name string, upper int) any { return object{"name": name, "upper": array{1, upper}} }
	got, err := watchSlowly(t, array{at("s.a", 1), at("s.b", 1),
		object{"name": "s.a", "dropped": true},
		at("s.a", 2), at("other.a", 9), at("s.b", 2), at("s.a", 3)})
	wantError(t, err, tideline.ErrClosed)
	var shown []string
	for _, f := range got {
		shown = append(shown, fmt.Sprintf("%s %d %t", f.Name, f.Upper.Ticks(), f.Dropped))
	}
	want(t, strings.Join(shown, ", "), "s.a 0 true, s.b 2 false, s.a 3 false")
}

func TestAWatchThatFallsTooFarBehindEnds(t *testing.T) {
	const limit = 1 << 18
	drop := msgp.Raw(must(msgp.AppendIntf(nil, object{"name": "s.a", "dropped": true})))
	got, err := watchSlowly(t, slices.Repeat(array{drop}, limit+1))
	wantError(t, err, tideline.ErrLimitExceeded)
	want(t, len(got), limit)
}

func TestAskingAboutANewIDIsWithinTheCallsDeadline(t *testing.T) {
	const timeout = 500 * time.Millisecond
	var delay atomic.Int64
	slowly := func(body any) handler {
		return func(id any) array {
			time.Sleep(time.Duration(delay.Load()))
			return result(body)(id)
		}
	}
	client := mock(t, tideline.Config{Timeout: timeout}, map[string]handler{
		"ts": slowly(array{3, 5}),
		"sql": slowly(object{"tag": "SHOW", "columns": array{"name", "id", "type", "token"},
			"rows": array{array{"pg", 2, "PG_LSN", "t000000020000000000000000"}}}),
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	pg := must(tideline.OpenDomain[Primary](ctx, client, "pg"))
	delay.Store(int64(timeout * 3 / 5))
	wantError(t, errorOf(pg.Global().TS(t.Context())), context.DeadlineExceeded)
}
