package check

import (
	"testing"
	"time"

	. "tideline/jepsen/history"
)

func repeated(op Op) Op {
	op.Repeated = true
	return op
}

func TestOnlyARepeatedCallMayTakeEffectTwice(t *testing.T) {
	judge(t, []pair{
		{"a skip", []Op{next(2, 1)}, repeated(next(2, 5)), next(2, 5)},
		{"no third try", []Op{next(2, 1)}, repeated(next(2, 3)), repeated(next(2, 7))},
		{"no duplicate", []Op{repeated(next(2, 1))}, next(1, 5), next(1, 2)},
	}, func(ops []Op) error { return Linearizable(ops, false, time.Minute, "") })
}

func TestSubscription(t *testing.T) {
	row := func(since, upper int64) Op {
		return Op{Kind: Subscription, Collections: on(A), Value: since, Upper: upper}
	}
	if err := Row(row(3, 5), row(3, 5)); err != nil {
		t.Error(err)
	}
	if !IsViolation(Row(row(3, 5), row(2, 6))) || !IsViolation(Row(row(3, 6), row(4, 5))) {
		t.Error("a frontier went back unnoticed")
	}
	looks := []Op{
		{Kind: Frontiers, Collections: on(B), Upper: 9, End: 10}, {Kind: Frontiers, Collections: on(A), Upper: 6, End: 20},
	}
	if LastRow(row(3, 5), looks, 15) != nil || LastRow(row(3, 6), looks, 25) != nil {
		t.Error("a subscription that had kept up was faulted")
	}
	if !IsViolation(LastRow(row(3, 5), looks, 25)) {
		t.Error("a missed upper went unnoticed")
	}
}

func TestSpreads(t *testing.T) {
	for _, c := range []struct {
		name           string
		calls, carried int64
		changes        int
		passes         bool
	}{
		{"spread and carried", 1, 1, 5, true},
		{"one leader", 1, 0, 0, true},
		{"an idle gateway", 0, 1, 5, false},
		{"nothing carried", 1, 0, 5, false},
	} {
		err := Spreads([]Spread{{"oracle", map[string]int64{"n0": 7, "n1": c.calls}, c.carried}}, c.changes)
		if (err == nil) != c.passes || IsViolation(err) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
