package tideline

import (
	"context"
	"sync"
	"time"
)

// A Timeline gives timestamps that never go back. Concurrent calls of [Timeline.TS], or of
// [Timeline.Next], share a request.
type Timeline[D Kind] struct {
	domain *Domain[D]
	line   *line
}

// Global gives the domain's global timeline.
func (d *Domain[D]) Global() *Timeline[D] { return d.Timeline(d.global) }

// Timeline gives the timeline of this exact name, or the session's for "". It makes no request.
func (d *Domain[D]) Timeline(name string) *Timeline[D] {
	return &Timeline[D]{d, d.client.lineOf(name, d.guard)}
}

// TS gives a timestamp to read at, which is at least every one that the timeline gave before.
func (t *Timeline[D]) TS(ctx context.Context) (Timestamp[D], error) {
	ctx = t.domain.timed(ctx)
	c, l := t.domain.client, t.line
	ts, err := c.collect(ctx, l, &l.ts, c.enter(ctx, l, &l.ts, 1))
	return t.checked(ctx, ts, err)
}

// TSAfter is [Timeline.TS], and gives at least after.
func (t *Timeline[D]) TSAfter(ctx context.Context, after Timestamp[D]) (Timestamp[D], error) {
	ctx = t.domain.timed(ctx)
	if err := t.domain.require(ctx, after); err != nil {
		return Timestamp[D]{}, err
	}
	k := t.line.call(t.domain.client, "ts", 1)
	k.options["after"] = after.param()
	ts, err := t.domain.client.alone(ctx, k, time.Now())
	return t.checked(ctx, ts, err)
}

// Next gives the first of count consecutive timestamps to write at. They are unique in the domain.
func (t *Timeline[D]) Next(ctx context.Context, count int64) (Timestamp[D], error) {
	pending := t.StartNext(ctx, count)
	return pending.Wait()
}

// StartNext begins [Timeline.Next], and returns at once. A goroutine that starts many calls before
// it waits for them is several times as fast as a goroutine for each. Calls that are under way
// together have no order among themselves.
func (t *Timeline[D]) StartNext(ctx context.Context, count int64) Pending[D] {
	if count < 1 {
		return Pending[D]{err: fail(ErrInvalidArgument, "next needs a count of at least 1")}
	}
	c, l := t.domain.client, t.line
	return Pending[D]{ctx: ctx, timeline: t, share: c.enter(ctx, l, &l.next, count)}
}

// A Pending is a call of [Timeline.StartNext]. It is for one goroutine, and must not be copied.
type Pending[D Kind] struct {
	_        [0]sync.Mutex // lets go vet report a copy
	ctx      context.Context
	timeline *Timeline[D] // nil once the outcome is known
	share    share
	ts       Timestamp[D]
	err      error
}

// Wait gives the call's outcome, the same each time. [Config.Timeout] counts from the first Wait.
func (p *Pending[D]) Wait() (Timestamp[D], error) {
	if t := p.timeline; t != nil {
		ts, err := t.domain.client.collect(p.ctx, t.line, &t.line.next, p.share)
		p.ts, p.err = t.checked(p.ctx, ts, err)
		p.timeline = nil
	}
	return p.ts, p.err
}

// Finalize makes every later timestamp of the timeline at least ts.
func (t *Timeline[D]) Finalize(ctx context.Context, ts Timestamp[D]) error {
	ctx = t.domain.timed(ctx)
	if err := t.domain.require(ctx, ts); err != nil {
		return err
	}
	k := &call{method: "finalize", params: []any{t.line.name, ts.param()},
		leavesTrace: true, options: t.domain.guard.options()}
	_, err := t.domain.client.do(ctx, k)
	return err
}

func (t *Timeline[D]) checked(
	ctx context.Context, ts Timestamp[Any], err error,
) (Timestamp[D], error) {
	if err != nil {
		return Timestamp[D]{}, err
	}
	if t.domain.name == "" {
		return retype[D](ts), nil
	}
	return t.domain.Check(ctx, ts)
}

// param gives its name as the protocol has it.
func (t *Timeline[D]) param() any {
	if t == nil {
		return nil
	}
	return t.line.name
}
