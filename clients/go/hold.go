package tideline

import (
	"context"
	"errors"
	"time"
)

// A Hold keeps collections readable at its timestamp, within the scope of [Collections.Acquire].
type Hold[D Kind] struct {
	Selection[D]
	client *Client
	hold   *hold
}

// Trusted gives how much longer the hold is sure to stand if nothing more is heard from the
// cluster. It is 0 for one that is lost, in doubt or released. It makes no request.
func (h *Hold[D]) Trusted() time.Duration {
	h.client.mu.Lock()
	defer h.client.mu.Unlock()
	if h.hold.lost || h.hold.left {
		return 0
	}
	return h.client.trustLeft()
}

// Client.mu guards a hold.
type hold struct {
	key       uint64
	cancel    context.CancelCauseFunc
	lost      bool
	left      bool // its scope has ended
	releasing bool // a release has been sent
}

func errHoldLost() error {
	return fail(ErrHoldLost, "the hold was ended early, so what was read under it is suspect")
}

func (h *hold) lose() {
	h.lost = true
	h.cancel(errHoldLost())
}

// Acquire selects a timestamp as [Collections.Read] does, and keeps the collections readable there
// while read runs. It gives nil only if read did, and the leader confirms that the hold stood
// throughout. So use what was read only once Acquire has returned nil.
//
// The context of read also ends when the hold can no longer be trusted, and its cause is then
// [ErrHoldLost]. The hold is given up however read ends, by a panic too. If no leader is reached
// in time, the client releases it once one is.
func (s *Collections[D]) Acquire(
	ctx context.Context, o ReadOptions[D], read func(context.Context, *Hold[D]) error,
) error {
	c := s.domain.client
	scope, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	h := &hold{cancel: cancel}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.letGo(h)
	}()

	k := &call{method: "acquire"}
	k.onReply = func(v value, err error) error {
		if err != nil {
			return err
		}
		key := v.field("hold").uint()
		if v.require(key != 0 && c.session.holds[key] == nil); v.err() != nil {
			return v.err()
		}
		h.key, c.session.holds[key] = key, h
		if item, ok := c.session.state[key]; ok && len(item) == 0 {
			h.lose()
		}
		if k.ended {
			c.letGo(h)
		}
		return nil
	}
	selected, err := s.read(ctx, k, o)
	if err != nil {
		return err
	}

	readErr := read(scope, &Hold[D]{selected, c, h})
	if readErr != nil && ctx.Err() == nil && !errors.Is(readErr, ErrHoldLost) {
		readErr = join(readErr, context.Cause(scope))
	}
	cancel(nil)
	c.mu.Lock()
	lost := h.lost
	h.left = !lost
	c.mu.Unlock()
	if lost {
		err = errHoldLost()
	} else {
		_, err = c.do(ctx, c.release(h))
	}
	if codeOf(err) == ErrHoldLost && errors.Is(readErr, ErrHoldLost) {
		return readErr
	}
	return join(readErr, err)
}

// join leaves a lone error as it is.
func join(first, second error) error {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	return errors.Join(first, second)
}

// letGo releases a hold with nobody waiting for the outcome.
func (c *Client) letGo(h *hold) {
	if h.key != 0 && !h.left {
		h.left = true
		c.submit(c.release(h))
	}
}

// release gives the call that ends a hold. If its answer is lost, the hold is resumed, so that the
// next leader can say whether it stood. The lease cannot: a collection may have been dropped.
func (c *Client) release(h *hold) *call {
	k := &call{method: "release", params: []any{h.key}, lasting: true}
	wasTrusted := false
	unconfirmed := func() error {
		if h.lost || !wasTrusted {
			return errHoldLost()
		}
		return fail(ErrUnavailable, "the hold is released, but the answer was lost with the "+
			"connection: repeat the read if one of its collections may have been dropped")
	}
	k.onSend = func() error {
		if c.session.holds[h.key] != h { // Its number may be another's by now.
			return unconfirmed()
		}
		wasTrusted = wasTrusted || c.trustLeft() > 0
		h.releasing = true
		return nil
	}
	k.onReply = func(_ value, err error) error {
		if c.session.holds[h.key] == h {
			c.session.forget(h.key)
		}
		if codeOf(err) == ErrUnknownObject || err == nil && h.lost {
			return unconfirmed()
		}
		return err
	}
	return k
}

// HoldOptions limit a named hold. One that is zero stays as it was.
type HoldOptions struct {
	TTL    time.Duration // it ends unless it is renewed within this
	MaxLag int64         // it ends once it is this many ticks behind; math.MaxInt64 for no limit
	Epoch  uint64        // of a claim that another session made
}

// Hold makes the named hold at ts or moves it there, and starts its TTL again. It outlives the
// session, until DROP HOLD. [ErrHoldLost] says that it has passed one of its limits.
func (s *Collections[D]) Hold(
	ctx context.Context, name string, ts Timestamp[D], o HoldOptions,
) error {
	if err := checkDuration("HoldOptions.TTL", o.TTL); err != nil {
		return err
	}
	ctx = s.domain.timed(ctx)
	if err := s.domain.require(ctx, ts); err != nil {
		return err
	}
	k := &call{method: "hold", params: []any{name, ts.param()}, leavesTrace: true,
		options: s.domain.guard.options().with("ttl_ms", milliseconds(o.TTL)).
			with("max_hold_lag", o.MaxLag).with("epoch", o.Epoch)}
	k.options["on"] = s.names
	_, err := s.domain.client.do(ctx, k)
	return err
}

// milliseconds rounds away from 0, which would mean that the option is absent.
func milliseconds(d time.Duration) int64 {
	return d.Milliseconds() + int64(max(min(d%time.Millisecond, 1), -1))
}
