package tideline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// WriteOptions describe a tracked write. The zero value takes one timestamp.
type WriteOptions[D Kind] struct {
	Count    int64        // how many consecutive timestamps to take
	Timeline *Timeline[D] // take them on this timeline
	Epoch    uint64       // of a claim that another session made
	// Token names the write, in 1 to 255 bytes. Any client of the same role may repeat the call
	// under it until ten minutes after the write has ended, and gets the same write.
	Token string
}

// A WriteState says what has become of the write that a token names.
type WriteState string

// The states of a write. Without a token it is always open.
const (
	WriteOpen     WriteState = "open"     // write at its timestamp, and then finish it
	WriteFinished WriteState = "finished" // an earlier attempt has done that
	WriteLost     WriteState = "lost"     // it was ended unfinished: try again under a new token
)

// A Write keeps reads at or above its timestamp waiting until it is finished.
type Write[D Kind] struct {
	TS    Timestamp[D] // the first of its timestamps
	State WriteState
}

// ErrNothingWritten is for the callback of [Collections.Write] to wrap in its error, when the store
// has none of the write and will take none of it.
var ErrNothingWritten = errors.New("nothing was written")

// Write opens a write on collections with UPPER AUTO, runs write with its first timestamp, and
// finishes it if that gives nil or [ErrNothingWritten].
//
// After any other error, or a panic, the store may have a part of the write. It then stays open,
// and readers wait, until you have completed or undone it and called [Domain.Finish]. For that the
// timestamp is returned with the error too.
//
// If the token's write has ended, write does not run. One that was lost is [ErrHoldLost].
func (s *Collections[D]) Write(
	ctx context.Context, o WriteOptions[D], write func(context.Context, Timestamp[D]) error,
) (Timestamp[D], error) {
	w, err := s.OpenWrite(ctx, o)
	if err != nil || w.State == WriteFinished {
		return w.TS, err
	}
	if w.State == WriteLost {
		return w.TS, fail(ErrHoldLost,
			"the write of this token was ended unfinished: try again under a new one")
	}
	if err = write(ctx, w.TS); err != nil && !errors.Is(err, ErrNothingWritten) {
		return w.TS, fmt.Errorf("the write at %v stays open: %w", w.TS, err)
	}
	return w.TS, join(err, s.domain.Finish(ctx, w.TS, o.Epoch))
}

// OpenWrite is the first half of [Collections.Write], and [Domain.Finish] is the second.
//
// If it fails without a token, the client finishes whatever it may have opened. If it fails with
// one, repeat it.
func (s *Collections[D]) OpenWrite(ctx context.Context, o WriteOptions[D]) (Write[D], error) {
	c := s.domain.client
	k := &call{method: "next", params: []any{o.Timeline.param(), cmp.Or(o.Count, 1)}, waits: true,
		options: s.domain.guard.options().with("epoch", o.Epoch).with("token", o.Token)}
	k.options["writing"], k.leavesTrace = s.names, true
	decode := decodeWrite[D]
	if o.Token == "" {
		decode = func(v value) Write[D] { return Write[D]{decodeTimestamp[D](v), WriteOpen} }
		k.onSend = func() error {
			if k.options["token"] == nil {
				c.session.lastToken++
				k.options["token"] = [2]uint64{c.session.id, c.session.lastToken}
			}
			return nil
		}
	}
	// A write that its caller does not know of would stall every reader.
	undo := func() {
		if token := k.options["token"]; token != nil && o.Token == "" {
			c.followUp("finish", nil, options{"token": token}.with("epoch", o.Epoch))
		}
	}
	k.onEnd = func() {
		if k.err != nil {
			undo()
		}
	}
	w, err := ask(ctx, c, k, decode)
	if err == nil {
		err = s.domain.admit(ctx, w.TS)
	}
	if err == nil {
		return w, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.err == nil {
		undo()
	}
	return Write[D]{}, err
}

func decodeWrite[D Kind](v value) Write[D] {
	w := Write[D]{decodeTimestamp[D](v.field("ts")), WriteState(v.field("state").text())}
	v.require(w.State == WriteOpen || w.State == WriteFinished || w.State == WriteLost)
	return w
}

// Finish ends the write that begins at ts, whoever opened it. Call it once the store has all of the
// write, or will never take any of it. The epoch is that of a claim, or 0. If no leader answers in
// time, the client goes on trying for as long as it is open.
func (d *Domain[D]) Finish(ctx context.Context, ts Timestamp[D], epoch uint64) error {
	if err := d.require(ctx, ts); err != nil {
		return err
	}
	_, err := d.client.do(ctx, &call{method: "finish", params: []any{ts.param()}, lasting: true,
		leavesTrace: true, options: options{}.with("epoch", epoch)})
	return err
}
