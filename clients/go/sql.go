package tideline

import (
	"context"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

// A Result is the answer to a statement.
type Result struct {
	Tag     string
	Columns []string
	Types   []string // of the columns, as ClickHouse writes them
	// Rows have nil, bool, int64 and string. A time is a string. The history also has lists as
	// []any, and records as map[string]any.
	Rows    [][]any
	Notices []string
}

// SQL runs one statement. For SUBSCRIBE, use [Collections.Watch].
func (c *Client) SQL(ctx context.Context, statement string) (*Result, error) {
	effect := effectOf(statement)
	if effect == subscribes {
		return nil, fail(ErrInvalidArgument, "SUBSCRIBE has no single result: use Watch")
	}
	// Without `stream` the leader gathers a long answer, which counts towards the role's budget.
	k := &call{method: "sql", params: []any{statement}, waits: true,
		unrepeatable: effect == changes, options: options{}.with("stream", effect == reads)}
	k.leavesTrace = leavesTrace(statement)
	var parts []value
	k.onRows = func(part value) { parts = append(parts, newValue(part.raw)) }
	k.onSend = func() error {
		if parts = nil; effect != reads {
			c.naming++
		}
		c.inTransaction = effect == opens || c.inTransaction && effect != closes
		return nil
	}
	return ask(ctx, c, k, func(last value) *Result {
		r := &Result{Tag: last.field("tag").text(), Columns: texts(last.field("columns")),
			Types: optional(last.field("types"), texts)}
		for _, part := range append(parts, last) {
			r.Notices = append(r.Notices, optional(part.field("notices"), texts)...)
			r.Rows = append(r.Rows, listOf(part.field("rows"), func(v value) []any {
				row := listOf(v, decodeDatum)
				v.require(len(row) == len(r.Columns))
				return row
			})...)
			last.require(part.err() == nil)
		}
		return r
	})
}

func decodeDatum(v value) any {
	if msgp.NextType(v.raw) == msgp.UintType {
		return v.int()
	}
	return scalar(v, msgp.ReadIntfBytes)
}

// cell gives a zero if the result has no such value.
func cell[T any](r *Result, row int, column string) (datum T) {
	if i := slices.Index(r.Columns, column); i >= 0 && row < len(r.Rows) {
		datum, _ = r.Rows[row][i].(T)
	}
	return datum
}
