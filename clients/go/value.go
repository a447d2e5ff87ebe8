package tideline

import (
	"iter"

	"github.com/tinylib/msgp/msgp"
)

// A value is a part of a MessagePack message. Reading it as what it is not gives a zero, and spoils
// the whole message, so a decoder checks err once, at its end.
type value struct {
	raw     []byte // empty if it is absent
	spoiled *bool
}

func newValue(raw []byte) value { return value{raw, new(bool)} }

func (v value) require(condition bool) {
	if !condition {
		*v.spoiled = true
	}
}

func (v value) err() error {
	if *v.spoiled {
		return fail(ErrProtocol, "the node sent a reply of the wrong shape: "+
			"check that it runs a version of Tideline that this client knows")
	}
	return nil
}

func scalar[T any](v value, read func([]byte) (T, []byte, error)) T {
	result, _, err := read(v.raw)
	v.require(err == nil)
	return result
}

func (v value) isNil() bool   { return len(v.raw) == 0 || msgp.IsNil(v.raw) }
func (v value) int() int64    { return scalar(v, msgp.ReadInt64Bytes) }
func (v value) uint() uint64  { return scalar(v, msgp.ReadUint64Bytes) }
func (v value) bool() bool    { return scalar(v, msgp.ReadBoolBytes) }
func (v value) text() string  { return scalar(v, msgp.ReadStringBytes) }
func (v value) bytes() []byte { return scalar(v, msgp.ReadBytesZC) }

// cut takes the first value off rest.
func (v value) cut(rest *[]byte) value {
	after, err := msgp.Skip(*rest)
	v.require(err == nil)
	first := (*rest)[:len(*rest)-len(after)]
	*rest = after
	return value{first, v.spoiled}
}

// tuple gives the first n items of an array.
func (v value) tuple(n int) []value {
	size, rest, err := msgp.ReadArrayHeaderBytes(v.raw)
	v.require(err == nil && int(size) >= n)
	items := make([]value, n)
	for i := range items {
		items[i] = v.cut(&rest)
	}
	return items
}

func (v value) entries() iter.Seq2[value, value] {
	return func(yield func(value, value) bool) {
		size, rest, err := msgp.ReadMapHeaderBytes(v.raw)
		v.require(err == nil)
		for ; size > 0 && !*v.spoiled && yield(v.cut(&rest), v.cut(&rest)); size-- {
		}
	}
}

func (v value) field(name string) value {
	for key, item := range v.entries() {
		if text, _, _ := msgp.ReadStringZC(key.raw); string(text) == name {
			return item
		}
	}
	return value{nil, v.spoiled}
}

func listOf[T any](v value, decode func(value) T) []T {
	size, rest, err := msgp.ReadArrayHeaderBytes(v.raw)
	v.require(err == nil)
	var items []T
	for ; size > 0 && !*v.spoiled; size-- {
		items = append(items, decode(v.cut(&rest)))
	}
	return items
}

func texts(v value) []string { return listOf(v, value.text) }

func optional[T any](v value, decode func(value) T) (result T) {
	if v.isNil() {
		return result
	}
	return decode(v)
}

// options are the last parameter of a request.
type options map[string]any

// with adds an option unless it is zero.
func (o options) with(name string, item any) options {
	switch item {
	case nil, "", false, int64(0), uint64(0):
	default:
		o[name] = item
	}
	return o
}

func appendRequest(out []byte, id uint64, method string, params []any, o options) []byte {
	if len(o) > 0 {
		params = append(params[:len(params):len(params)], map[string]any(o))
	}
	out, err := msgp.AppendIntf(out, []any{0, id, method, params})
	if err != nil {
		panic(err) // Only this package makes parameters, and of types that MessagePack has.
	}
	return out
}
