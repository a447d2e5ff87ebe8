package check

import (
	"math"
	"sort"

	"tideline/jepsen/history"
)

// BankWriters is the number of processes that make transfers.
const BankWriters = 3

// As in examples/bank.
const (
	accounts       = 10
	openingBalance = 100
	versionsMax    = 1000
)

// Bank checks the rounds of examples/bank. Each writer's must be there without a gap.
func Bank(ops []history.Op) error {
	var done []history.Op
	var transferred []point
	latest := map[int]int64{} // by writer
	for _, op := range ops {
		if op.Kind == history.Transfer {
			latest[op.Process] = max(latest[op.Process], op.Value)
		}
		if op.Error != "" {
			continue
		}
		if op.Kind == history.Transfer {
			transferred = append(transferred, point{op.End, op.Value, len(done)})
		}
		done = append(done, op)
	}
	transfers := peaksOf(transferred)
	for _, op := range done {
		switch op.Kind {
		case history.Snapshot:
			if err := balanced(op); err != nil {
				return err
			}
			if missed := transfers.before(op.Start); missed.value > op.Value {
				return Violated("a snapshot is older than a finished transfer: %v, after %v", op, done[missed.index])
			}
		case history.Collect:
			if op.Arg > versionsMax {
				return Violated("the store has outgrown its bound: %v", op)
			}
		}
	}
	return replay(done, horizon(latest))
}

func balanced(snapshot history.Op) error {
	var sum int64
	for _, balance := range snapshot.Values {
		if balance < 0 {
			return Violated("an account is overdrawn: %v", snapshot)
		}
		sum += balance
	}
	if len(snapshot.Values) != accounts || sum != accounts*openingBalance {
		return Violated("a snapshot sums to %d: %v", sum, snapshot)
	}
	return nil
}

// horizon is the timestamp up to which every transfer has been reported.
func horizon(latest map[int]int64) int64 {
	if len(latest) < BankWriters {
		return 0
	}
	lowest := int64(math.MaxInt64)
	for _, ticks := range latest {
		if ticks < lowest {
			lowest = ticks
		}
	}
	return lowest
}

// replay requires each snapshot to show exactly the transfers at or below it. It reorders `ops`.
func replay(ops []history.Op, horizon int64) error {
	sort.Slice(ops, func(i, j int) bool {
		if ops[i].Value != ops[j].Value {
			return ops[i].Value < ops[j].Value
		}
		return ops[i].Kind == history.Transfer && ops[j].Kind != history.Transfer
	})
	var gains [accounts]int64
	for _, op := range ops {
		switch {
		case op.Value > horizon:
			return nil
		case op.Kind == history.Transfer:
			payer, payee, amount := op.Values[0], op.Values[1], op.Values[2]
			gains[payer] -= amount
			gains[payee] += amount
		case op.Kind == history.Snapshot:
			for account, gain := range gains {
				if op.Values[account] != openingBalance+gain {
					return Violated("the transfers leave %d in account %d: %v", openingBalance+gain, account, op)
				}
			}
		}
	}
	return nil
}
