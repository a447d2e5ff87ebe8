package tideline

import (
	"context"
	"slices"
	"time"
)

// Collections are one or more collections of the domain D, which a call treats together.
type Collections[D Kind] struct {
	domain *Domain[D]
	names  []string
}

// Collections gives those of these exact names, where "schema.*" stands for all of a schema. It
// makes no request.
func (d *Domain[D]) Collections(names ...string) *Collections[D] {
	return &Collections[D]{d, slices.Clone(names)}
}

// ReadOptions say how a read selects its timestamp. The zero value reads at the session's isolation
// level, and waits until the timestamp is ready.
type ReadOptions[D Kind] struct {
	Timeline *Timeline[D]  // read on this timeline
	After    Timestamp[D]  // read no earlier than this
	AsOf     Timestamp[D]  // read exactly at this; not with Timeline or After
	AtLeast  Timestamp[D]  // read at the greater of this and every since; not with the others
	NoWait   bool          // return at once, ready or not
	Timeout  time.Duration // the longest wait, if the context allows more
}

// A Selection is the timestamp to read at.
type Selection[D Kind] struct {
	TS    Timestamp[D]
	Ready bool // every upper is above TS; false only with NoWait
}

func decodeSelection[D Kind](v value) Selection[D] {
	return Selection[D]{decodeTimestamp[D](v.field("ts")), v.field("ready").bool()}
}

// Read selects a timestamp to read the collections at. Only their RETAIN HISTORY keeps it from
// being compacted: [Collections.Acquire] holds it.
func (s *Collections[D]) Read(ctx context.Context, o ReadOptions[D]) (Selection[D], error) {
	return s.read(ctx, &call{method: "read"}, o)
}

func (s *Collections[D]) read(
	ctx context.Context, k *call, o ReadOptions[D],
) (Selection[D], error) {
	if err := checkDuration("ReadOptions.Timeout", o.Timeout); err != nil {
		return Selection[D]{}, err
	}
	ctx = s.domain.timed(ctx)
	if o.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	if err := s.domain.admit(ctx, o.After, o.AsOf, o.AtLeast); err != nil {
		return Selection[D]{}, err
	}
	k.params, k.waits = []any{s.names}, true
	k.options = s.domain.guard.options().with("timeline", o.Timeline.param()).
		with("after", o.After.param()).with("as_of", o.AsOf.param()).
		with("at_least", o.AtLeast.param())
	if o.NoWait {
		k.options["wait"] = false
	}
	selected, err := ask(ctx, s.domain.client, k, decodeSelection[D])
	if err == nil {
		err = s.domain.admit(ctx, selected.TS)
	}
	if err != nil {
		return Selection[D]{}, err
	}
	return selected, nil
}

// A Frontier says where a collection can be read: at t, if Since <= t < Upper.
type Frontier[D Kind] struct {
	Name    string
	Since   Timestamp[D] // zero for a constant collection
	Upper   Timestamp[D] // zero for a closed or constant one
	Dropped bool         // in a watch's last report of it
}

func decodeFrontier[D Kind](v value) Frontier[D] {
	return Frontier[D]{
		Name:    v.field("name").text(),
		Since:   optional(v.field("since"), decodeTimestamp[D]),
		Upper:   optional(v.field("upper"), decodeTimestamp[D]),
		Dropped: optional(v.field("dropped"), value.bool),
	}
}

func decodeFrontiers(v value) []Frontier[Any] { return listOf(v, decodeFrontier[Any]) }

func (d *Domain[D]) checkFrontiers(
	ctx context.Context, frontiers []Frontier[Any],
) ([]Frontier[D], error) {
	var checked []Frontier[D]
	for _, f := range frontiers {
		since, upper := retype[D](f.Since), retype[D](f.Upper)
		if err := d.admit(ctx, since, upper); err != nil {
			return nil, err
		}
		checked = append(checked, Frontier[D]{f.Name, since, upper, f.Dropped})
	}
	return checked, nil
}

func (d *Domain[D]) askFrontiers(ctx context.Context, k *call) ([]Frontier[D], error) {
	ctx = d.timed(ctx)
	frontiers, err := ask(ctx, d.client, k, decodeFrontiers)
	if err != nil {
		return nil, err
	}
	return d.checkFrontiers(ctx, frontiers)
}

// Frontiers gives those of each collection.
func (s *Collections[D]) Frontiers(ctx context.Context) ([]Frontier[D], error) {
	return s.domain.askFrontiers(ctx, &call{method: "frontiers", params: []any{s.names}})
}
