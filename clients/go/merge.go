package tideline

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	linesMax = 4096
	// A larger `next` goes alone, so that no sum overflows.
	mergedCountMax = 1 << 30
	// A select costs more than all the rest of a merged call. So callers first wait on the batch
	// alone, and heed their contexts only once it has taken this long, or their deadline is nearer.
	heedlessWait = 20 * time.Millisecond
	// A merged `next` may wait for this part of its time. Its calls then go alone, since the first
	// of them needs far less of the clock than all together.
	mergedWaitDivisor = 8

	sealed = math.MinInt64
)

// A line has what the calls on one timeline share.
type line struct {
	name     any // nil for the session's
	guard    guard
	ts, next lane
	floor    floor
}

type lineKey struct {
	name  string
	guard guard
}

// A lane has one batch under way at a time, and gathers the next meanwhile.
type lane struct {
	method string
	open   atomic.Pointer[batch]
	busy   bool
}

// A batch is the calls that share a request. They join it without a lock, and only before it is
// sent, so real-time order holds.
type batch struct {
	taken    atomic.Int64 // the sum of their counts; negative once it is sealed
	patience atomic.Int64 // from began to their earliest deadline
	_        [48]byte     // keeps what they write off the cache line of what they read

	began time.Time
	wake  chan struct{} // closed when the call ends, or after heedlessWait
	first atomic.Pointer[Timestamp[Any]]

	// Client.mu guards these.
	call                *call
	submitted           bool
	opener, total, gone int64 // counts: of the first caller, of all, and of those who have left
}

func (c *Client) lineOf(name string, g guard) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lines[lineKey{name, g}]
	if l == nil {
		if len(c.lines) >= linesMax {
			clear(c.lines) // Those in use live on in their timelines.
		}
		l = &line{guard: g, ts: lane{method: "ts"}, next: lane{method: "next"}}
		if name != "" {
			l.name = name
		}
		c.lines[lineKey{name, g}] = l
	}
	return l
}

// patienceOf gives the time from the batch's beginning to a caller's deadline, or less.
func (b *batch) patienceOf(ctx context.Context, timeout time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline.Sub(b.began)
	}
	return timeout
}

// join gives the caller's offset in the batch, or a negative number if it is too late.
func (b *batch) join(ctx context.Context, count int64, timeout time.Duration) int64 {
	for patience := b.patienceOf(ctx, timeout); ; {
		least := b.patience.Load()
		if least <= int64(patience) || b.patience.CompareAndSwap(least, int64(patience)) {
			return b.taken.Add(count) - count
		}
	}
}

// A share is a caller's part of a batch. Without a batch, the call goes alone.
type share struct {
	batch         *batch
	offset, count int64
}

// enter begins a `ts`, whose count is 1, or a `next`.
func (c *Client) enter(ctx context.Context, l *line, lane *lane, count int64) share {
	if count > mergedCountMax || ctx.Err() != nil {
		return share{count: count}
	}
	b, offset := lane.open.Load(), int64(-1)
	if b != nil {
		offset = b.join(ctx, count, c.config.Timeout)
	}
	if offset < 0 {
		b, offset = c.openBatch(ctx, l, lane, count)
	}
	if lane == &l.ts {
		offset = 0
	}
	return share{b, offset, count}
}

// collect waits for what enter began.
func (c *Client) collect(
	ctx context.Context, l *line, lane *lane, s share,
) (Timestamp[Any], error) {
	b := s.batch
	if b == nil {
		return c.alone(ctx, l.call(c, lane.method, s.count), time.Now())
	}
	if b.first.Load() == nil && b.patienceOf(ctx, c.config.Timeout) > heedlessWait {
		<-b.wake
	}
	first := b.first.Load()
	if first == nil {
		began := time.Now()
		if err := c.await(ctx, b, s.count, began); err != nil {
			return Timestamp[Any]{}, err
		}
		if first = b.first.Load(); first == nil {
			return c.alone(ctx, l.call(c, lane.method, s.count), began)
		}
	}
	return Timestamp[Any]{id: first.id, ticks: first.ticks + s.offset}, nil
}

func (c *Client) alone(ctx context.Context, k *call, began time.Time) (Timestamp[Any], error) {
	v, err := c.doSince(ctx, k, began)
	if err != nil {
		return Timestamp[Any]{}, err
	}
	return decodeTimestamp[Any](v), nil
}

// await waits for a batch that is slow or has failed. If it gives no error and the batch has no
// timestamp, merging may be why it failed.
func (c *Client) await(ctx context.Context, b *batch, count int64, began time.Time) error {
	k := b.call
	answered := wait(ctx, k.done, c.deadlineOf(ctx, began))
	if b.first.Load() != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !answered {
		err := c.explain(ctx, k, began)
		if b.gone += count; b.taken.CompareAndSwap(b.gone, sealed) || b.gone == b.total {
			c.abandon(k, err)
		}
		return err
	}
	switch codeOf(k.err) {
	case ErrTooFarAhead, ErrOutOfRange, ErrLimitExceeded, ErrTimeout:
		if b.total > count {
			return nil
		}
	}
	return k.err
}

func (c *Client) openBatch(ctx context.Context, l *line, lane *lane, count int64) (*batch, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := lane.open.Load(); b != nil {
		return b, b.join(ctx, count, c.config.Timeout)
	}
	k := l.call(c, lane.method, count)
	k.done = make(chan struct{})
	b := &batch{began: time.Now(), wake: make(chan struct{}), call: k, opener: count}
	b.patience.Store(math.MaxInt64)
	b.join(ctx, count, c.config.Timeout)

	seal := func() {
		if lane.open.CompareAndSwap(b, nil) {
			b.total = b.taken.Swap(sealed)
		}
	}
	wakeCallers := sync.OnceFunc(func() { close(b.wake) })
	timer := time.AfterFunc(heedlessWait, wakeCallers)
	k.afterReply = wakeCallers // Under the lock, they would queue for it to open the next batch.
	noteFloor := k.onSend
	k.onSend = func() error {
		seal()
		k.deadline = b.began.Add(time.Duration(b.patience.Load()))
		if lane == &l.next {
			k.params[1] = b.total
			k.options = k.options.with("merged", b.total > b.opener)
		}
		if b.total > b.opener {
			k.deadline = time.Now().Add(time.Until(k.deadline) / mergedWaitDivisor)
		}
		return noteFloor()
	}
	k.onEnd = func() {
		seal()
		if k.err == nil {
			first := decodeTimestamp[Any](k.result)
			b.first.Store(&first)
		} else {
			wakeCallers()
		}
		if b.submitted {
			lane.busy = false
			c.submitBatch(lane)
		}
		timer.Stop()
	}
	lane.open.Store(b)
	c.submitBatch(lane)
	return b, 0
}

func (c *Client) submitBatch(lane *lane) {
	if b := lane.open.Load(); b != nil && !lane.busy {
		lane.busy, b.submitted = true, true
		c.submit(b.call)
	}
}
