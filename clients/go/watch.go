package tideline

import (
	"context"
	"iter"
	"time"
)

// How many reports may wait for a slow consumer, besides one for each collection of the first.
const backlogMax = 1 << 18

// An Update is the frontiers that have moved, or else a heartbeat.
type Update[D Kind] struct {
	Frontiers []Frontier[D]
	// Heartbeat says that a majority has confirmed the earlier updates to be up to date.
	Heartbeat bool
}

// WatchOptions adjust a watch.
type WatchOptions struct {
	Progress time.Duration // send a heartbeat after this long without an update; at least 10 ms
}

// Client.mu guards a watch.
type watch struct {
	id        uint64
	patterns  map[string]bool
	wake      chan struct{}
	backlog   []Frontier[Any]
	places    map[string]int // of the reports in the backlog that a later one replaces
	limit     int
	heartbeat bool
	adriftAt  time.Time // since when it has had no node
	err       error
}

// Watch gives all of the collections' frontiers, and then those that move, until the loop is left
// or an error ends it. After a change of leader or node it gives all of them once more.
//
// A slow consumer gets only the latest frontiers of each collection, but misses no drop. The watch
// fails with the context, or once it has had no node for [Config.Timeout].
func (s *Collections[D]) Watch(ctx context.Context, o WatchOptions) iter.Seq2[Update[D], error] {
	return func(yield func(Update[D], error) bool) {
		c := s.domain.client
		w, err := c.startWatch(ctx, s.names, o)
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.endWatch(w, errClosed())
		}()
		// The first update may be empty, as for a schema without collections.
		for first := true; err == nil; first = false {
			var update Update[Any]
			var frontiers []Frontier[D]
			if update, err = c.nextUpdate(ctx, w, first); err == nil {
				frontiers, err = s.domain.checkFrontiers(ctx, update.Frontiers)
			}
			if err == nil && !yield(Update[D]{frontiers, update.Heartbeat}, nil) {
				return
			}
		}
		yield(Update[D]{}, err)
	}
}

func (c *Client) startWatch(ctx context.Context, names []string, o WatchOptions) (*watch, error) {
	w := &watch{patterns: map[string]bool{}, places: map[string]int{}, wake: make(chan struct{}, 1)}
	if err := checkDuration("WatchOptions.Progress", o.Progress); err != nil {
		return w, err
	}
	for _, name := range names {
		w.patterns[name] = true
	}
	k := &call{method: "watch", params: []any{names},
		options: options{}.with("progress_ms", milliseconds(o.Progress))}
	k.onReply = func(v value, err error) error {
		if err != nil {
			return err
		}
		first := decodeFrontiers(v)
		if k.ended || v.err() != nil {
			c.followUp("cancel", k.id, nil)
			return v.err()
		}
		w.id, w.limit, c.watches[k.id] = k.id, len(first)+backlogMax, w
		c.report(w, first)
		return nil
	}
	_, err := c.do(ctx, k)
	return w, err
}

func (c *Client) nextUpdate(ctx context.Context, w *watch, first bool) (Update[Any], error) {
	for {
		c.mu.Lock()
		update, err := Update[Any]{Frontiers: w.backlog}, w.err
		if ctx.Err() != nil {
			update, err = Update[Any]{}, c.explain(ctx, &call{id: w.id}, time.Now())
		} else if len(w.backlog) > 0 || first {
			w.backlog, err = nil, nil
			clear(w.places)
		} else {
			update.Heartbeat, w.heartbeat = w.heartbeat, false
		}
		c.mu.Unlock()
		if err != nil || first || update.Heartbeat || len(update.Frontiers) > 0 {
			return update, err
		}
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
	}
}

func (w *watch) covers(name string) bool {
	for i := range len(name) {
		if name[i] == '.' && w.patterns[name[:i]+".*"] {
			return true
		}
	}
	return w.patterns[name]
}

// report gives a watch its own among the frontiers, since a notification names no watch.
func (c *Client) report(w *watch, frontiers []Frontier[Any]) {
	for _, f := range frontiers {
		if !w.covers(f.Name) {
			continue
		}
		if place, ok := w.places[f.Name]; ok {
			w.backlog[place] = f
		} else if len(w.backlog) < w.limit {
			w.places[f.Name], w.backlog = len(w.backlog), append(w.backlog, f)
		} else {
			c.endWatch(w, fail(ErrLimitExceeded, "the consumer is %d reports behind", w.limit))
			return
		}
		if f.Dropped { // Another collection may take the name.
			delete(w.places, f.Name)
			delete(w.patterns, f.Name)
		}
		w.heartbeat = false
		signal(w.wake)
	}
}

func (c *Client) endWatch(w *watch, err error) {
	if c.watches[w.id] == w {
		delete(c.watches, w.id)
		c.followUp("cancel", w.id, nil)
		w.err = err
		signal(w.wake)
	}
}

func (c *Client) expireWatches() {
	for _, w := range c.watches {
		if c.link != nil {
			w.adriftAt = time.Time{}
		} else if w.adriftAt.IsZero() {
			w.adriftAt = time.Now()
		} else if time.Since(w.adriftAt) >= c.config.Timeout {
			c.endWatch(w, c.explain(context.Background(), &call{id: w.id}, w.adriftAt))
		}
	}
}
