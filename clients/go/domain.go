package tideline

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Domain is a time domain, whose timestamps have the type Timestamp[D]. It also checks the id of
// each one that passes through it, so two domains that share a type do not mix either. A call that
// names an object of another domain is [ErrDomainMismatch], and changes nothing.
//
// An LSN domain gets a new id when it is restarted at a fork. A Domain goes on working then, and
// only [Domain.At] keeps to the history that it knew.
type Domain[D Kind] struct {
	_        [0]*D // keeps a conversion between domains from compiling
	client   *Client
	name     string // empty if it stands for every domain
	global   string
	guard    guard
	restarts bool
	accepted atomic.Uint32 // the id that At gives
	latest   atomic.Uint32
	ids      sync.Map // all that it is known to have had
}

// A guard has the server refuse a call in any other domain than this. The zero one allows all.
type guard struct {
	name string
	id   int64
}

// options gives those of a call that is kept to the domain.
func (g guard) options() options {
	if g.id == 0 {
		return options{}
	}
	return options{"domain": []any{g.name, g.id}}
}

// timed begins a call, whose deadline also covers asking about an id that a restart has made.
func (d *Domain[D]) timed(ctx context.Context) context.Context {
	if d.restarts {
		return asOneCall(ctx)
	}
	return ctx
}

var notPlain = regexp.MustCompile(`[^a-z0-9]+`)

// OpenDomain looks up a time domain by its exact name. It is [ErrDomainMismatch] if the domain is
// not of the kind D.
func OpenDomain[D Kind](ctx context.Context, c *Client, name string) (*Domain[D], error) {
	if name == "mz_epoch_millis" {
		name = "mz_epoch_ms"
	}
	ctx = asOneCall(ctx)
	shown, err := c.SQL(ctx, "SHOW TIME DOMAINS LIKE '"+notPlain.ReplaceAllString(name, "%")+"'")
	if err != nil {
		return nil, err
	}
	for row := range shown.Rows {
		if cell[string](shown, row, "name") != name {
			continue
		}
		var kind D
		id, typ := cell[int64](shown, row, "id"), cell[string](shown, row, "type")
		if id == 0 {
			return nil, fail(ErrProtocol, "SHOW TIME DOMAINS gave no id")
		}
		if !regexp.MustCompile(kind.types()).MatchString(typ) {
			return nil, fail(ErrDomainMismatch,
				"time domain %q is of type %s, which %T does not stand for", name, typ, kind)
		}
		d := &Domain[D]{client: c, name: name, guard: guard{name, id}, restarts: typ == "PG_LSN"}
		d.global = cell[string](shown, row, "timeline")
		d.accepted.Store(uint32(id))
		d.latest.Store(uint32(id))
		d.ids.Store(uint32(id), true)
		if err := d.refresh(ctx); err != nil {
			return nil, err
		}
		return d, nil
	}
	return nil, fail(ErrUnknownObject, "there is no time domain %q", name)
}

// Untyped stands for every domain at once, for programs that learn their domains as they run. The
// server alone checks its timestamps. Its global timeline is the session's, and it has no id for
// [Domain.At] to give.
func (c *Client) Untyped() *Domain[Any] { return &Domain[Any]{client: c} }

// At gives the timestamp of so many ticks, such as an LSN that PostgreSQL has reported.
//
// Ticks do not say which history they are of. So after a restart, the server refuses those beyond
// the fork with [ErrDomainMismatch] until you call [Domain.AcceptRestart].
func (d *Domain[D]) At(ticks int64) Timestamp[D] {
	return Timestamp[D]{id: d.accepted.Load(), ticks: ticks}
}

// AcceptRestart says that the ticks given to [Domain.At] are from now on of the domain's present
// history. Call it once you follow the PostgreSQL that was promoted.
func (d *Domain[D]) AcceptRestart(ctx context.Context) error {
	if err := d.refresh(ctx); err != nil {
		return err
	}
	d.accepted.Store(d.latest.Load())
	return nil
}

// Check gives a timestamp this domain's type, or is [ErrDomainMismatch] if it is of another.
func (d *Domain[D]) Check(ctx context.Context, t Timestamp[Any]) (Timestamp[D], error) {
	if t.id != d.latest.Load() || t.IsZero() {
		if err := d.require(ctx, retype[D](t)); err != nil {
			return Timestamp[D]{}, err
		}
	}
	return retype[D](t), nil
}

// Compare is [Timestamp.Compare] by the server, which knows the domain's forks. It orders
// timestamps from before and after a restart, and refuses one of a history that was abandoned.
func (d *Domain[D]) Compare(ctx context.Context, a, b Timestamp[D]) (int, error) {
	if !d.restarts {
		if err := d.require(ctx, a, b); err != nil {
			return 0, err
		}
		return a.Compare(b)
	}
	ctx = d.timed(ctx)
	a, err := d.renew(ctx, a.String())
	if err != nil {
		return 0, err
	}
	if b, err = d.renew(ctx, b.String()); err != nil {
		return 0, err
	}
	return a.Compare(b)
}

// renew gives a timestamp under the domain's present id, if it is of its present history.
func (d *Domain[D]) renew(ctx context.Context, literal string) (Timestamp[D], error) {
	name := strings.ReplaceAll(d.name, `"`, `""`)
	result, err := d.client.SQL(ctx, fmt.Sprintf(`SELECT '%s'::"%s"::text`, literal, name))
	if err != nil {
		return Timestamp[D]{}, err
	}
	renewed, err := ParseToken(cell[string](result, 0, "token"))
	if err != nil {
		return Timestamp[D]{}, fail(ErrProtocol, "a cast to text gave no token")
	}
	return retype[D](renewed), nil
}

// refresh learns the present id. The session keeps to the domain that it has named, so this fails
// if someone else has dropped it and made another.
func (d *Domain[D]) refresh(ctx context.Context) error {
	if !d.restarts {
		return nil
	}
	zero, err := d.renew(ctx, "0/0")
	if err == nil {
		d.ids.Store(zero.id, true)
		d.latest.Store(zero.id)
	}
	return err
}

// require is admit for timestamps that must be present.
func (d *Domain[D]) require(ctx context.Context, timestamps ...Timestamp[D]) error {
	if slices.ContainsFunc(timestamps, Timestamp[D].IsZero) {
		return fail(ErrInvalidArgument,
			"the timestamp is absent: check the error of the call that should have given it")
	}
	return d.admit(ctx, timestamps...)
}

// admit checks that each timestamp is absent or of this domain.
func (d *Domain[D]) admit(ctx context.Context, timestamps ...Timestamp[D]) error {
	for _, t := range timestamps {
		if d.name == "" || t.IsZero() || t.id == d.latest.Load() {
			continue
		}
		if _, known := d.ids.Load(t.id); known {
			continue
		}
		if !d.restarts {
			return fail(ErrDomainMismatch, "a timestamp of time domain %d stands where one of "+
				"%q (%d) belongs: domains never mix", t.id, d.name, d.latest.Load())
		}
		ctx = d.timed(ctx)
		// LSN 0 is below every fork, so it is valid under each id of this domain.
		if _, err := d.renew(ctx, Timestamp[D]{id: t.id}.String()); err != nil {
			return err
		}
		if err := d.refresh(ctx); err != nil {
			return err
		}
		d.ids.Store(t.id, true)
	}
	return nil
}

// Bind records that everything before from, in any other domain, is visible by to in this one. The
// epoch is that of a claim, or 0.
func (d *Domain[D]) Bind(
	ctx context.Context, from Timestamp[Any], to Timestamp[D], epoch uint64,
) error {
	ctx = d.timed(ctx)
	if err := d.client.Untyped().require(ctx, from); err != nil {
		return err
	}
	if err := d.require(ctx, to); err != nil {
		return err
	}
	_, err := d.client.do(ctx, &call{method: "bind", params: []any{from.param(), to.param()},
		leavesTrace: true, options: options{}.with("epoch", epoch)})
	return err
}

// Reclock gives the timestamp in this domain by which from, of any other, is visible. It waits for
// a binding that says so.
func (d *Domain[D]) Reclock(ctx context.Context, from Timestamp[Any]) (Timestamp[D], error) {
	ctx = d.timed(ctx)
	if err := d.client.Untyped().require(ctx, from); err != nil {
		return Timestamp[D]{}, err
	}
	k := &call{method: "reclock", params: []any{from.param(), d.name}, options: options{}}
	k.waits = true
	t, err := ask(ctx, d.client, k, decodeTimestamp[Any])
	if err != nil {
		return Timestamp[D]{}, err
	}
	return d.Check(ctx, t)
}
