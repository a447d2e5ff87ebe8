package tideline

import (
	"cmp"
	"context"
)

// Claim makes this session the owner of the collections and of the named holds, and fences every
// earlier one. It gives the epoch, under which the session's calls then are. After
// [ErrUnavailable], claim again.
func (s *Collections[D]) Claim(ctx context.Context, holds ...string) (uint64, error) {
	k := &call{method: "claim", params: []any{s.names}, options: s.domain.guard.options()}
	k.options["holds"], k.unrepeatable = holds, true
	return ask(ctx, s.domain.client, k, value.uint)
}

// A Report is the progress of some collections, for [Domain.Advance].
type Report[D Kind] struct {
	of              *Collections[D]
	to, from        Timestamp[D]
	closes, guarded bool
}

// To reports that the collections' upper is ts.
func (s *Collections[D]) To(ts Timestamp[D]) Report[D] { return Report[D]{of: s, to: ts} }

// Closed reports that the collections are complete for all time.
func (s *Collections[D]) Closed() Report[D] { return Report[D]{of: s, closes: true} }

// From makes the call fail with [ErrUpperMismatch] unless the upper is this beforehand.
func (r Report[D]) From(upper Timestamp[D]) Report[D] {
	r.from, r.guarded = upper, true
	return r
}

// AdvanceOptions apply to all the reports of a call.
type AdvanceOptions struct {
	Through bool   // each upper is one more than its report says
	Epoch   uint64 // of a claim that another session made
}

// Advance applies all of the reports or none. It gives the frontiers of the collections that were
// further on already.
func (d *Domain[D]) Advance(
	ctx context.Context, o AdvanceOptions, reports ...Report[D],
) ([]Frontier[D], error) {
	ctx = d.timed(ctx)
	k := &call{method: "advance", leavesTrace: true}
	var uppers, guards []any
	for _, r := range reports {
		if r.of == nil {
			return nil, fail(ErrInvalidArgument, "a report is made by To or Closed")
		}
		if own := r.of.domain.name; own != "" && own != d.name && d.name != "" {
			return nil, fail(ErrDomainMismatch,
				"a report of time domain %q is not for %q", own, d.name)
		}
		var stated []Timestamp[D]
		if !r.closes {
			stated = append(stated, r.to)
		}
		if r.guarded {
			stated, k.unrepeatable = append(stated, r.from), true
		}
		if err := d.require(ctx, stated...); err != nil {
			return nil, err
		}
		for _, name := range r.of.names {
			upper := []any{name, r.to.param()}
			if r.guarded {
				upper = append(upper, r.from.param())
			}
			uppers = append(uppers, upper)
			guards = append(guards, cmp.Or(r.of.domain.guard, d.guard).options()["domain"])
		}
	}
	k.params = []any{uppers}
	k.options = options{"domains": guards}.with("through", o.Through).with("epoch", o.Epoch)
	return d.askFrontiers(ctx, k)
}

// AdvanceThrough reports that the collections are complete up to and including ts. It is the usual
// case of [Domain.Advance].
func (s *Collections[D]) AdvanceThrough(ctx context.Context, ts Timestamp[D]) error {
	_, err := s.domain.Advance(ctx, AdvanceOptions{Through: true}, s.To(ts))
	return err
}
