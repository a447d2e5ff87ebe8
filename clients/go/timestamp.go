package tideline

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
)

// A Kind is the type parameter of a time domain. Give each of your domains a type of its own, by
// embedding the kind that says what its ticks are:
//
//	type Primary struct{ tideline.LSN }
//	type Archive struct{ tideline.LSN }
type Kind interface {
	// types is a pattern for what SHOW TIME DOMAINS says of such a domain.
	types() string
}

type (
	// Counter is the [Kind] of COUNTER.
	Counter struct{}
	// LSN is the [Kind] of PG_LSN.
	LSN struct{}
	// Hybrid is the [Kind] of HYBRID.
	Hybrid struct{}
	// Seconds is the [Kind] of a clock of precision 0.
	Seconds struct{}
	// Millis is the [Kind] of a clock of precision 3, such as the built-in mz_epoch_ms.
	Millis struct{}
	// Micros is the [Kind] of a clock of precision 6.
	Micros struct{}
	// Nanos is the [Kind] of a clock of precision 9.
	Nanos struct{}
	// Any is the [Kind] that fits every domain.
	Any struct{}
)

func (Counter) types() string { return `^COUNTER$` }
func (LSN) types() string     { return `^PG_LSN$` }
func (Hybrid) types() string  { return `^HYBRID$` }
func (Seconds) types() string { return `^\w+\(0` }
func (Millis) types() string  { return `^\w+\(3` }
func (Micros) types() string  { return `^\w+\(6` }
func (Nanos) types() string   { return `^\w+\(9` }
func (Any) types() string     { return `` }

// A Timestamp is a point in the time domain D. The zero Timestamp is an absent one.
//
// As text it is a token, which keeps its domain's id and stands for it in statements too.
type Timestamp[D Kind] struct {
	_     [0]*D // keeps a conversion between domains from compiling
	id    uint32
	ticks int64
}

// NewTimestamp gives the timestamp of a domain's id and ticks. [Domain.At] gives a typed one.
func NewTimestamp(domainID uint32, ticks int64) Timestamp[Any] {
	return Timestamp[Any]{id: domainID, ticks: ticks}
}

// ParseToken reads what [Timestamp.String] gives. [Domain.Check] gives the result its type.
func ParseToken(token string) (Timestamp[Any], error) {
	if len(token) == 25 {
		id, _ := strconv.ParseUint(token[1:9], 16, 32)
		ticks, _ := strconv.ParseUint(token[9:], 16, 64)
		if t := NewTimestamp(uint32(id), int64(ticks)); id != 0 && t.String() == token {
			return t, nil
		}
	}
	return Timestamp[Any]{}, fail(ErrInvalidArgument,
		"%.40q is not a token, which is t and 24 hexadecimal digits in lower case", token)
}

// DomainID gives the id of its domain. An LSN domain gets a new one when it is restarted.
func (t Timestamp[D]) DomainID() uint32 { return t.id }

// Ticks gives its count of ticks, for a store to keep.
func (t Timestamp[D]) Ticks() int64 { return t.ticks }

// IsZero reports whether it is absent.
func (t Timestamp[D]) IsZero() bool { return t.id == 0 }

// Untyped gives it without its type. It keeps its domain's id.
func (t Timestamp[D]) Untyped() Timestamp[Any] { return retype[Any](t) }

// Add gives the timestamp so many ticks later, such as the others of [Timeline.Next]. It panics if
// that does not fit in 64 bits.
func (t Timestamp[D]) Add(ticks int64) Timestamp[D] {
	if sum := t.ticks + ticks; (sum > t.ticks) == (ticks > 0) {
		return Timestamp[D]{id: t.id, ticks: sum}
	}
	panic(fail(ErrOutOfRange, "%d + %d does not fit in 64 bits", t.ticks, ticks))
}

// Compare gives -1, 0 or 1 if t is before, at or after other. It is [ErrDomainMismatch] unless
// both have one domain's id. For two from either side of a restart, use [Domain.Compare].
func (t Timestamp[D]) Compare(other Timestamp[D]) (int, error) {
	if t.id != other.id || t.IsZero() {
		return 0, fail(ErrDomainMismatch,
			"timestamps of the time domains %d and %d have no order", t.id, other.id)
	}
	return cmp.Compare(t.ticks, other.ticks), nil
}

// String gives its token.
func (t Timestamp[D]) String() string { return fmt.Sprintf("t%08x%016x", t.id, uint64(t.ticks)) }

// MarshalText gives its token, or nothing if it is absent.
func (t Timestamp[D]) MarshalText() ([]byte, error) {
	if t.IsZero() {
		return nil, nil
	}
	return []byte(t.String()), nil
}

// UnmarshalText reads a token. Its id is checked wherever the timestamp is used or compared.
func (t *Timestamp[D]) UnmarshalText(text []byte) error {
	parsed, err := ParseToken(string(text))
	if err != nil && len(text) > 0 {
		return err
	}
	*t = retype[D](parsed)
	return nil
}

func retype[To, From Kind](t Timestamp[From]) Timestamp[To] {
	return Timestamp[To]{id: t.id, ticks: t.ticks}
}

// param gives it as the protocol has it.
func (t Timestamp[D]) param() any {
	if t.IsZero() {
		return nil
	}
	return [2]int64{int64(t.id), t.ticks}
}

func decodeTimestamp[D Kind](v value) Timestamp[D] {
	pair := v.tuple(2)
	id := pair[0].uint()
	v.require(id > 0 && id <= math.MaxUint32)
	return Timestamp[D]{id: uint32(id), ticks: pair[1].int()}
}
