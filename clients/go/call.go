package tideline

import (
	"container/list"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

const callsMax = 1 << 18

// A call is a request, from its submission through any repeats to its answer. Client.mu guards it,
// and is held while its hooks run.
type call struct {
	method       string
	params       []any
	options      options
	waits        bool      // the server may keep it waiting, so it is told the deadline
	deadline     time.Time // zero for the client's own calls
	unrepeatable bool
	leavesTrace  bool // others can see that it ran, even if its answer is lost
	lasting      bool // it goes on until it is answered, even once its caller has left

	onSend  func() error             // before each attempt; an error ends the call
	onRows  func(value)              // for the parts of a long answer
	onReply func(value, error) error // gives the outcome; it runs even once the caller has left
	onEnd   func()                   // once, when the caller has its outcome
	// It runs after a reply, and without Client.mu.
	afterReply func()

	place   *list.Element // in the queue
	id      uint64        // of the latest attempt
	sentAt  time.Duration // by uptime
	inDoubt bool          // an earlier attempt may have taken effect

	done   chan struct{}
	ended  bool
	result value
	err    error
}

// deadlineOf gives the deadline of a call that began then.
func (c *Client) deadlineOf(ctx context.Context, began time.Time) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	if first, ok := ctx.Value(beganKey{}).(time.Time); ok {
		began = first
	}
	return began.Add(c.config.Timeout)
}

type beganKey struct{}

// asOneCall has the requests that are made under the context share one [Config.Timeout].
func asOneCall(ctx context.Context) context.Context {
	if ctx.Value(beganKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, beganKey{}, time.Now())
}

// do makes a call and waits for its outcome.
func (c *Client) do(ctx context.Context, k *call) (value, error) {
	return c.doSince(ctx, k, time.Now())
}

func (c *Client) doSince(ctx context.Context, k *call, began time.Time) (value, error) {
	k.deadline = c.deadlineOf(ctx, began)
	c.mu.Lock()
	c.submit(k)
	if ctx.Err() != nil {
		c.abandon(k, c.explain(ctx, k, began))
	}
	c.mu.Unlock()
	if !wait(ctx, k.done, k.deadline) {
		c.mu.Lock()
		c.abandon(k, c.explain(ctx, k, began))
		c.mu.Unlock()
	}
	return k.result, k.err
}

// ask makes a call and decodes its result.
func ask[T any](ctx context.Context, c *Client, k *call, decode func(value) T) (T, error) {
	var none T
	v, err := c.do(ctx, k)
	if err != nil {
		return none, err
	}
	result := decode(v)
	if err := v.err(); err != nil {
		return none, err
	}
	return result, nil
}

func wait(ctx context.Context, done <-chan struct{}, deadline time.Time) bool {
	var expired <-chan time.Time
	if _, ok := ctx.Deadline(); !ok {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
	case <-expired:
	}
	return false
}

func (c *Client) submit(k *call) {
	if k.done == nil {
		k.done = make(chan struct{})
	}
	cleansUp := k.lasting && k.deadline.IsZero()
	switch {
	case c.closed && !cleansUp:
		c.end(k, value{}, errClosed())
	case c.queue.Len()+len(c.pending) >= callsMax && !cleansUp && k.method != "release":
		c.end(k, value{}, fail(ErrLimitExceeded, "%d calls are under way", callsMax))
	default:
		k.place = c.queue.PushBack(k)
		signal(c.wake)
	}
}

// followUp makes a call that cleans up after another, and that nobody waits for.
func (c *Client) followUp(method string, param any, o options) {
	c.submit(&call{method: method, params: []any{param}, options: o, lasting: true})
}

func (c *Client) end(k *call, result value, err error) {
	if k.ended {
		return
	}
	if k.inDoubt && k.leavesTrace && deniesEffect(err) {
		err = fail(ErrUnavailable, "the call's answer was lost, so it may have taken effect; "+
			"its repeat was refused: %s", err.(*Error).Message)
	}
	k.ended, k.result, k.err = true, result, err
	if k.onEnd != nil {
		k.onEnd()
	}
	close(k.done)
}

// deniesEffect reports whether the error says that a call took no effect, which its repeat cannot
// know of the first try.
func deniesEffect(err error) bool {
	switch codeOf(err) {
	case "", ErrUnavailable, ErrTimeout, ErrCancelled, ErrHoldLost, ErrSyntax, ErrWrongCluster,
		ErrWentBack, ErrProtocol, ErrClosed:
		return false
	}
	return true
}

// abandon ends a call ahead of its answer.
func (c *Client) abandon(k *call, err error) {
	switch {
	case k.ended || k.lasting:
	case k.place != nil:
		c.queue.Remove(k.place)
		k.place = nil
	case k.waits && c.pending[k.id] == k:
		c.followUp("cancel", k.id, nil)
	}
	c.end(k, value{}, err)
}

// turnAway fails the calls and watches that are under way, and ends the trust in holds.
func (c *Client) turnAway(err error) {
	c.session.distrust(err.Error())
	calls := slices.Collect(maps.Values(c.pending))
	for place := c.queue.Front(); place != nil; place = place.Next() {
		calls = append(calls, place.Value.(*call))
	}
	for _, k := range calls {
		c.abandon(k, err)
	}
	for _, w := range c.watches {
		c.endWatch(w, err)
	}
}

// explain says why a call that began then has no answer at its deadline, or at its context's end.
func (c *Client) explain(ctx context.Context, k *call, began time.Time) error {
	cause := context.Cause(ctx)
	if cause == nil {
		cause = context.DeadlineExceeded
	}
	waited := time.Since(began).Round(time.Millisecond)
	var e *Error
	switch {
	case ctx.Err() == context.Canceled && !errors.Is(cause, context.DeadlineExceeded):
		e = fail(ErrCancelled, "the call was cancelled")
	case c.link != nil && !c.link.doubted:
		e = fail(ErrTimeout, "%s did not answer within %v: try again, or allow more time",
			c.link.address, waited)
	case c.nodes.reachedAt.Before(began) && c.nodes.strangerAt.After(began):
		e = c.errStrangers()
	case c.link != nil || k.id != 0 || c.nodes.reachedAt.After(began):
		e = fail(ErrUnavailable, "no leader was found within %v (%s): "+
			"check that a majority of the nodes is running", waited, c.nodes.trouble)
	default:
		e = fail(ErrUnreachable, "no node answered within %v (%s): "+
			"check the addresses, and that `tideline serve` is running", waited, c.nodes.trouble)
	}
	e.cause = cause
	return e
}
