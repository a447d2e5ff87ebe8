package check

import (
	"errors"
	"fmt"
	"math/rand"
	"testing"
	"time"

	. "tideline/jepsen/history"
)

func on(names ...string) []string { return names }

func ts(value int64, timeline ...string) Op {
	return Op{Kind: Ts, Value: value, Timelines: timeline}
}

func next(count, first int64, timeline ...string) Op {
	return Op{Kind: Next, Arg: count, Value: first, Timelines: timeline}
}

func finalize(ticks int64, timeline ...string) Op {
	return Op{Kind: Finalize, Arg: ticks, Timelines: timeline}
}

func change(kind Kind, collection string, arg int64) Op {
	return Op{Kind: kind, Collections: on(collection), Arg: arg}
}

func read(level Level, value int64, ready bool, timelines ...string) Op {
	return Op{Kind: Read, Level: level, Collections: on(A), Value: value, Ready: ready, Timelines: timelines}
}

func failed(code string, op Op) Op {
	op.Error, op.Value = code, 0
	return op
}

func by(process int, op Op) Op {
	op.Process = process
	return op
}

// overlapping makes an operation concurrent with all the others.
func overlapping(op Op) Op {
	op.End = 1000
	return op
}

// inTurn has each operation end before the next begins.
func inTurn(ops []Op) []Op {
	for i := range ops {
		if ops[i].End == 0 {
			ops[i].Start, ops[i].End = int64(10*i+1), int64(10*i+5)
		}
	}
	return ops
}

// A good history, and a bad one that differs from it only in its last operation.
type pair struct {
	name      string
	before    []Op
	good, bad Op
}

func judge(t *testing.T, pairs []pair, check func([]Op) error) {
	for _, p := range pairs {
		if err := check(inTurn(append(append([]Op{}, p.before...), p.good))); err != nil {
			t.Errorf("%s: the good history: %v", p.name, err)
		}
		if err := check(inTurn(append(append([]Op{}, p.before...), p.bad))); !IsViolation(err) {
			t.Errorf("%s: the bad history: %v", p.name, err)
		}
	}
}

var oraclePairs = []pair{
	{"stale ts", []Op{next(3, 1)}, ts(3), ts(2)},
	{"ts after finalize", []Op{finalize(9)}, ts(9), ts(8)},
	{"next above ts", []Op{finalize(9), ts(9)}, next(1, 10), next(1, 9)},
	{"concurrent duplicates", []Op{overlapping(next(3, 1))}, next(1, 4), next(1, 3)},
	{"concurrent ts", []Op{overlapping(next(3, 1)), ts(0), ts(3)}, ts(3), ts(0)},
	{"unknown, then seen", []Op{failed("timeout", finalize(9)), ts(0), ts(9)}, ts(9), ts(0)},
}

var modelPairs = []pair{
	{"fresh follows uppers", []Op{finalize(9), change(Advance, A, 5), change(Advance, B, 7)},
		ts(4, Fresh), ts(6, Fresh)},
	{"fast stays", []Op{finalize(9), finalize(3, Fast)}, ts(3, Fast), ts(9, Fast)},
	{"staleness", []Op{finalize(50)}, ts(50-Staleness, Stale), ts(0, Stale)},
	{"private", []Op{by(1, finalize(7, Private))}, by(3, ts(0, Private)), by(3, ts(7, Private))},
	{"serializable", []Op{finalize(9), change(Advance, A, 5)},
		read(Serializable, 4, true), read(Serializable, 3, true)},
	{"strict", []Op{finalize(9), change(Advance, A, 5)}, read(Strict, 9, false), read(Strict, 4, true)},
	{"readiness", []Op{finalize(9), change(Advance, A, 9)}, read(Strict, 9, false), read(Strict, 9, true)},
	{"a read finalizes", []Op{finalize(9), change(Advance, A, 5), read(StrongSession, 4, true, Fresh, Fast)},
		ts(4, Fast), ts(0, Fast)},
	{"compacted", []Op{finalize(9), change(SetSince, A, 5)},
		failed("compacted", read(AsOf, 0, false)), read(AsOf, 0, true)},
	{"at least", []Op{finalize(9), change(SetSince, A, 5)}, read(AtLeast, 5, false), read(AtLeast, 0, true)},
	{"a refusal has no effect", []Op{failed("not_leader", finalize(9, Fast))}, ts(0, Fast), ts(9, Fast)},
	{"an unexpected error", nil, failed("not_leader", ts(0)), failed("in_use", ts(0))},
	{"a lost creation", []Op{change(CreateCollection, Spare, 1)},
		failed("duplicate_object", change(CreateCollection, Spare, 1)), change(CreateCollection, Spare, 1)},
	{"a held collection", []Op{change(CreateCollection, Spare, 1), change(CreateHold, Spare, 0)},
		failed("in_use", change(DropCollection, Spare, 0)), change(DropCollection, Spare, 0)},
	{"a held since", []Op{finalize(9), change(CreateCollection, Spare, 9), change(CreateHold, Spare, 3)},
		change(SetSince, Spare, 3), change(SetSince, Spare, 4)},
}

func linearizable(clock bool) func([]Op) error {
	return func(ops []Op) error { return Linearizable(ops, clock, time.Minute, "") }
}

func TestModelInBothTypesOfDomain(t *testing.T) {
	for _, clock := range []bool{false, true} {
		judge(t, oraclePairs, linearizable(clock))
		judge(t, modelPairs, linearizable(clock))
	}
}

func TestOnlyAClockMovesByItself(t *testing.T) {
	judge(t, []pair{
		{"counter", []Op{next(1, 1)}, ts(1), ts(2)},
		{"unknown next", []Op{failed("unavailable", next(3, 0))}, ts(3), ts(2)},
		{"private move undone", []Op{by(1, failed(Disconnected, next(2, 0, Private))), ts(2), by(1, ts(0, Private))},
			by(1, ts(0, Private)), by(1, ts(2, Private))},
	}, linearizable(false))
	judge(t, []pair{
		{"clock", []Op{ts(100), ts(250)}, next(1, 900), next(1, 250)},
		{"a fresh timeline records G", []Op{change(Advance, A, 99), change(Advance, B, 99), ts(70, Fresh)},
			ts(70), ts(69)},
		{"unknown next", []Op{failed("timeout", next(1, 0, Fast)), ts(500, Fast)}, ts(500), ts(499)},
	}, linearizable(true))
}

func TestASearchThatTimesOutDoesNotPass(t *testing.T) {
	var ops []Op
	for i := 0; i < 60; i++ {
		ops = append(ops, failed("timeout", next(2, 0)))
	}
	err := Linearizable(inTurn(append(ops, ts(1))), false, 10*time.Millisecond, "")
	if !errors.Is(err, ErrInconclusive) || IsViolation(err) {
		t.Error(err)
	}
}

func order(ops []Op) error {
	var stamps []Stamp
	for _, op := range ops {
		stamps = AppendStamps(stamps, op)
	}
	return Order(stamps)
}

func TestOrder(t *testing.T) {
	judge(t, oraclePairs, order)
	judge(t, []pair{{"a batch that was cut short", []Op{{Kind: Batch, Arg: 2, Values: []int64{1, 3}, Error: Disconnected}},
		ts(4), ts(3)}}, order)
}

func TestOrderFindsOneFaultInAMillion(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	stamps := make([]Stamp, 1_000_000)
	for i := range stamps {
		at := int64(i)
		stamps[i] = Stamp{at - random.Int63n(100), at + random.Int63n(100), at, int32(i % 2)}
	}
	if err := Order(stamps); err != nil {
		t.Fatal(err)
	}
	stamps[700_000].ticks -= 300
	if err := Order(stamps); !IsViolation(err) {
		t.Error(err)
	}
}

func TestHolds(t *testing.T) {
	since := func(value int64) Op { return Op{Kind: Frontiers, Collections: on(A), Value: value} }
	hold := func(value, end int64) Op {
		return Op{Kind: SessionHold, Collections: on(A), Value: value, Start: 8, End: end}
	}
	lost := hold(5, 100)
	lost.Error = HoldLost
	advance := change(Advance, A, 10)
	judge(t, []pair{
		{"since passes a hold", []Op{advance, hold(5, 100)}, since(5), since(6)},
		{"the hold has ended", []Op{advance, since(6)}, hold(5, 12), hold(5, 20)},
		{"lost early", []Op{advance}, hold(5, 100), lost},
		{"not ready", []Op{advance}, hold(9, 100), hold(10, 100)},
		{"since goes back", []Op{advance, since(6)}, since(6), since(5)},
		{"since reaches upper", []Op{advance}, since(9), since(10)},
	}, Holds)
}

func TestVerdictsKeepTheFirstFailure(t *testing.T) {
	failures := 0
	verdicts := Verdicts{OnFailure: func() { failures++ }}
	for _, err := range []error{nil, fmt.Errorf("d: %w", ErrInconclusive), Violated("later"), nil} {
		verdicts.Add("check", 10, err)
	}
	if v := verdicts.List()[0]; v.Word() != "INCONCLUSIVE" || v.Size != 40 || failures != 1 {
		t.Errorf("%+v after %d failures", v, failures)
	}
}

func TestIdentity(t *testing.T) {
	stale := func(kind Kind, refusal string) Op { return Op{Kind: kind, Refusal: refusal} }
	judge(t, []pair{
		{"a release succeeds", nil, stale(StaleRelease, HoldLost), stale(StaleRelease, "")},
		{"a commit fails otherwise", nil, stale(StaleCommit, HoldLost), stale(StaleCommit, "unknown_object")},
		{"a timeline starts again", nil, stale(StaleTs, "unknown_object"), stale(StaleTs, "")},
		{"a rebuild is advanced", nil, stale(StaleAdvance, "unknown_object"), stale(StaleAdvance, "")},
	}, Identity)
}
