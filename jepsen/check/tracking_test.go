package check

import (
	"math"
	"strings"
	"testing"

	. "tideline/jepsen/history"
)

// A good history, and a bad one that differs from it in one operation and breaks one rule.
type breach struct {
	message   string
	before    []Op
	good, bad Op
	after     []Op
}

func expect(t *testing.T, check func([]Op) error, breaches []breach) {
	for i, b := range breaches {
		with := func(op Op) []Op { return inTurn(append(append(append([]Op{}, b.before...), op), b.after...)) }
		if err := check(with(b.good)); err != nil {
			t.Errorf("%d, %s: the good history: %v", i, b.message, err)
		}
		if err := check(with(b.bad)); !IsViolation(err) || !strings.Contains(err.Error(), b.message) {
			t.Errorf("%d, %s: the bad history: %v", i, b.message, err)
		}
	}
}

// unanswered keeps the arguments of an operation whose outcome is unknown.
func unanswered(op Op) Op {
	op.Error = Disconnected
	return op
}

func TestWrites(t *testing.T) {
	repeat := func(token, ticks int64) Op {
		return Op{Kind: OpenWrite, Collections: on(A), Arg: 1, Token: uint64(token), Value: ticks}
	}
	open := func(ticks int64) Op { return repeat(ticks, ticks) }
	finish := func(ticks int64) Op { return change(FinishWrite, A, ticks) }
	upper := func(ticks int64) Op { return Op{Kind: Frontiers, Collections: on(A), Upper: ticks} }
	list := func(ticks ...int64) Op { return Op{Kind: ListWrites, Collections: on(A), Values: ticks} }
	ready := func(ticks int64) Op { return read(AsOf, ticks, true) }
	held := func(ticks int64) Op { return read(AsOf, ticks, false) }
	of := func(op Op, collections ...string) Op {
		op.Collections = collections
		return op
	}
	const passed, back, needless = "passed the unfinished", "upper went back", "yet it was not ready"
	expect(t, Writes, []breach{
		{passed, []Op{open(5)}, ready(4), ready(5), nil},
		{passed, []Op{open(5)}, upper(5), upper(6), []Op{finish(5)}},
		{passed, []Op{open(5)}, of(ready(5), B), of(ready(5), A, B), nil},
		{passed, []Op{open(5), open(7), finish(7)}, unanswered(finish(5)), list(5), []Op{ready(7)}},
		{passed, []Op{ready(5)}, open(6), open(5), nil},
		{passed, []Op{list(5)}, ready(4), ready(5), nil},
		{back, []Op{upper(9)}, upper(9), upper(8), nil},
		{back, []Op{ready(9)}, held(10), held(9), nil},
		{back, []Op{ready(9)}, of(held(9), A, B), held(9), nil},
		{"was lost", []Op{open(5), open(7)}, list(5, 7), list(7), []Op{finish(5)}},
		{"was lost", []Op{list(5)}, unanswered(finish(5)), list(5), []Op{list()}},
		{"open again", []Op{open(5)}, unanswered(finish(5)), finish(5), []Op{list(5)}},
		{"opened another", []Op{open(5)}, repeat(5, 5), repeat(5, 6), nil},
		{"opened another", []Op{open(5)}, by(1, repeat(5, 6)), repeat(5, 6), nil},
		{"opened another", []Op{open(5)}, finish(5), list(5), []Op{repeat(5, 6)}},
		{needless, []Op{open(5), open(7), finish(5)}, held(7), held(6), []Op{list(7)}},
		{needless, []Op{open(5), open(7), finish(5)}, upper(7), upper(6), []Op{list(7)}},
		{needless, []Op{open(7), held(6)}, list(3, 7), list(7), nil},
		{needless, []Op{of(open(5), B), open(7)}, of(held(6), B), held(6), []Op{list(7)}},
	})
}

func TestReclocking(t *testing.T) {
	bind := func(from, to int64) Op { return Op{Kind: Bind, Arg: from, Value: to} }
	reclock := func(from, to int64) Op { return Op{Kind: Reclock, Arg: from, Value: to} }
	three := func(more ...Op) []Op { return append([]Op{bind(10, 1), bind(20, 3), bind(30, 5)}, more...) }
	advance := change(Advance, A, 4)
	const invented, lost = "no binding that was sent", "lost, or folded above"
	expect(t, Reclocking, []breach{
		{invented, three(), reclock(19, 3), reclock(19, 2), nil},
		{invented, three(), reclock(19, 3), reclock(20, 3), nil},
		{invented, three(), overlapping(reclock(30, 7)), reclock(30, 7), []Op{bind(40, 7)}},
		{lost, three(), reclock(10, 3), reclock(9, 3), nil},
		{lost, three(advance), reclock(0, 3), reclock(0, 5), nil},
		{lost, three(), reclock(0, 1), reclock(0, 3), []Op{advance}},
		{lost, []Op{unanswered(bind(10, 1)), bind(20, 3)}, reclock(0, 3), reclock(0, 1), []Op{reclock(0, 3)}},
		{"went back", three(advance, reclock(5, 3)), reclock(5, 3), reclock(5, 1), nil},
		{"went back", three(advance, reclock(5, 3)), overlapping(reclock(6, 1)), reclock(6, 1), nil},
		{"do not rise", three(), bind(30, 5), bind(30, 6), nil},
		{"do not rise", three(), bind(31, 6), bind(31, 5), nil},
		{"do not rise", three(), bind(31, 6), bind(31, 4), nil},
	})
}

func TestBank(t *testing.T) {
	// The first two accounts have these balances, and the rest are untouched.
	snapshot := func(ticks, first, second int64) Op {
		op := Op{Kind: Snapshot, Value: ticks, Values: []int64{first, second}}
		for len(op.Values) < accounts {
			op.Values = append(op.Values, openingBalance)
		}
		return op
	}
	transfer := Op{Kind: Transfer, Value: 5, Values: []int64{0, 1, 30}}
	var conflicts []Op
	for writer := 0; writer < BankWriters; writer++ {
		conflicts = append(conflicts, Op{Kind: Transfer, Process: writer, Value: int64(10 + writer), Error: "conflict"})
	}
	late := transfer
	late.End = math.MaxInt64
	expect(t, Bank, []breach{
		{"sums to 970", []Op{transfer}, snapshot(5, 70, 130), snapshot(5, 70, 100), nil},
		{"overdrawn", nil, snapshot(5, 0, 200), snapshot(5, -1, 201), nil},
		{"older than", []Op{transfer}, snapshot(5, 70, 130), snapshot(4, 100, 100), nil},
		{"leave 70", []Op{late}, snapshot(4, 100, 100), snapshot(5, 100, 100), conflicts},
		{"leave 100", []Op{late}, snapshot(5, 70, 130), snapshot(4, 70, 130), conflicts},
		{"leave 100", conflicts, snapshot(11, 70, 130), snapshot(10, 70, 130), nil},
		{"outgrown", nil, Op{Kind: Collect, Arg: versionsMax}, Op{Kind: Collect, Arg: versionsMax + 1}, nil},
	})
}
