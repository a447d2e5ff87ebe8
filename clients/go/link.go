package tideline

import (
	"context"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// Calls stay in the queue, where they can still be withdrawn, beyond this much output.
	outputMax = 1 << 20
	// The server gives up at most this long before the deadline, so that its reason is in time.
	marginMax = 200 * time.Millisecond
)

// A link is the connection that carries the session.
type link struct {
	*conn
	cluster   string
	roundTrip time.Duration // of a whole probe
	leave     context.CancelCauseFunc
	doubted   bool   // the node is silent, and does not say that it serves
	unseen    uint64 // the node has refused every request from this id on
}

func (c *Client) stayConnected(ctx context.Context) {
	for {
		found, err := c.search(ctx)
		if err == nil {
			err = c.serve(ctx, found)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.mu.Lock()
			c.turnAway(err)
			c.mu.Unlock()
			c.rest(ctx)
		}
	}
}

// serve runs the session on a node until that fails. An error is one for the waiting calls.
func (c *Client) serve(life context.Context, found finding) error {
	ctx, leave := context.WithCancelCause(life)
	l := &link{conn: found.conn, roundTrip: found.roundTrip, leave: leave, unseen: math.MaxUint64}
	var tasks sync.WaitGroup
	spawn(&tasks, func() { <-ctx.Done(); l.close() })
	spawn(&tasks, func() { c.monitor(ctx, l) })

	refusal, err := c.greet(l)
	if refusal == nil && err == nil {
		spawn(&tasks, func() { c.send(ctx, l) })
		err = c.receive(l)
	}
	leave(errors.Join(refusal, err))

	c.mu.Lock()
	c.link = nil
	c.nodes.trouble = l.address + ": " + context.Cause(ctx).Error()
	c.nodes.failures[l.address]++
	failures := c.nodes.failures[l.address]
	c.takeBack(l.unseen)
	c.mu.Unlock()
	tasks.Wait()
	sleep(life, min(time.Duration(failures-1)*10*time.Millisecond, pollPause))

	switch codeOf(refusal) {
	case errNotLeader, ErrUnavailable, ErrTimeout, ErrCancelled, ErrWrongCluster:
		return nil
	case ErrLimitExceeded: // Another node may have room.
		if failures <= memberRank+1 {
			return nil
		}
	}
	return refusal
}

// takeBack puts the unanswered calls at the front of the queue, in their order.
func (c *Client) takeBack(unseen uint64) {
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(c.pending))) {
		k := c.pending[id]
		delete(c.pending, id)
		k.inDoubt = k.inDoubt || id < unseen
		if k.inDoubt && k.unrepeatable {
			c.end(k, value{}, fail(ErrUnavailable, "the node was lost with the call under way "+
				"(%s): check whether it took effect before making it again", c.nodes.trouble))
		} else if !k.ended || k.lasting {
			k.place = c.queue.PushFront(k)
		}
	}
}

func (c *Client) send(ctx context.Context, l *link) {
	var out []byte
	for {
		// Callers that have just been answered call again, and so join the batch that is about to
		// go. Otherwise they would wait a round trip behind it.
		runtime.Gosched()
		c.mu.Lock()
		out = out[:0]
		for now := uptime(); c.link == l && c.queue.Len() > 0 && len(out) < outputMax; {
			out = c.appendCall(out, c.queue.Remove(c.queue.Front()).(*call), now)
		}
		c.mu.Unlock()
		if len(out) == 0 {
			select {
			case <-c.wake:
			case <-ctx.Done():
				return
			}
		} else if _, err := l.stream.Write(out); err != nil {
			return // The receiver notices too, once it has read what the node last said.
		}
	}
}

func (c *Client) appendCall(out []byte, k *call, now time.Duration) []byte {
	k.place = nil
	if k.onSend != nil {
		if err := k.onSend(); err != nil {
			c.end(k, value{}, err)
			return out
		}
	}
	if k.waits {
		left := time.Until(k.deadline)
		left -= min(left/5, marginMax)
		k.options["timeout_ms"] = min(max(left.Milliseconds(), 1), math.MaxInt32)
	}
	c.lastID++
	k.id, k.sentAt = c.lastID, now
	c.pending[k.id] = k
	return appendRequest(out, k.id, k.method, k.params, k.options)
}

func (c *Client) receive(l *link) error {
	for {
		m, err := l.receive()
		if err != nil {
			return err
		}
		c.mu.Lock()
		var k *call
		if m.method == "" {
			k = c.pending[m.id]
			err = c.onReply(l, k, m)
		} else {
			err = c.onNotification(m)
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
		if k != nil && k.afterReply != nil {
			k.afterReply()
		}
	}
}

// onReply gives an error if the link is of no more use.
func (c *Client) onReply(l *link, k *call, m message) error {
	code := codeOf(m.err)
	switch {
	case k == nil:
		return errors.Join(errors.New("it answered no request of this client"), m.err)
	case code == errNotLeader:
		l.unseen = m.id
		return m.err
	case code == ErrUnavailable && !k.unrepeatable:
		return m.err // Resuming undoes what the call did to the session.
	}
	delete(c.pending, m.id)
	c.session.commit()
	// No majority stands behind the other answers.
	if code != ErrUnavailable && code != ErrProtocol && k.method != "status" {
		c.session.renewedAt = max(c.session.renewedAt, k.sentAt)
		c.session.trusted, l.doubted = l.cluster == c.session.cluster, false
		clear(c.nodes.failures)
	}
	if k.onReply != nil {
		m.err = k.onReply(m.body, m.err)
	}
	c.end(k, m.body, m.err)
	return nil
}

func (c *Client) onNotification(m message) error {
	switch m.method {
	case "session":
		c.session.stage(m.body)
	case "seen":
		if seen := decodeSeen(m.body); m.body.err() == nil && c.link.cluster == c.session.cluster {
			c.session.seen = seen
		}
	case "frontiers":
		c.session.commit()
		if frontiers := listOf(m.body, decodeFrontier[Any]); m.body.err() == nil {
			for _, w := range c.watches {
				c.report(w, frontiers)
			}
		}
	case "heartbeat":
		c.session.commit()
		if w := c.watches[m.body.tuple(1)[0].uint()]; w != nil {
			w.heartbeat = true
			signal(w.wake)
		}
	case "rows":
		params := m.body.tuple(2)
		if k := c.pending[params[0].uint()]; k != nil && k.onRows != nil && !k.ended {
			k.onRows(params[1])
		}
	}
	return m.body.err()
}
