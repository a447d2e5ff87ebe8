package check

import "tideline/jepsen/history"

// Holds checks the advances, frontiers and holds of collections that began with the since 0 and
// the upper 1. Every advance that was sent must be there, whatever came of it.
func Holds(ops []history.Op) error {
	return eachCollection(ops, holdsOfCollection)
}

func eachCollection(ops []history.Op, check func([]history.Op) error) error {
	byCollection := map[string][]history.Op{}
	for _, op := range ops {
		for _, name := range op.Collections {
			byCollection[name] = append(byCollection[name], op)
		}
	}
	for _, own := range byCollection {
		if err := check(own); err != nil {
			return err
		}
	}
	return nil
}

func holdsOfCollection(ops []history.Op) error {
	var seen []point
	sent := []point{{value: 1}}
	for i, op := range ops {
		if op.Kind == history.Advance {
			sent = append(sent, point{op.Start, op.Arg, i})
		} else if op.Kind == history.Frontiers && op.Error == "" {
			seen = append(seen, point{op.End, op.Value, i})
		}
	}
	sinces, uppers := peaksOf(seen), peaksOf(sent)
	for _, op := range ops {
		switch {
		case op.Kind.IsHold():
			// A since only rises, so one seen before the hold began counts against it too.
			if since := sinces.before(op.End); since.value > op.Value {
				return Violated("a since passed a hold: %v, against %v", ops[since.index], op)
			}
			if op.Error != "" {
				return Violated("a hold was lost within its lease: %v", op)
			}
			if uppers.before(op.Start).value <= op.Value {
				return Violated("a read was ready before any upper had passed it: %v", op)
			}
		case op.Kind == history.Frontiers && op.Error == "":
			if since := sinces.before(op.Start); since.value > op.Value {
				return Violated("a since went back: %v, after %v", op, ops[since.index])
			}
			if uppers.before(op.End).value <= op.Value {
				return Violated("a since reached its upper: %v", op)
			}
		}
	}
	return nil
}

// Lagged checks that a hold which was lost is past its cap. The oracle was read after the loss.
func Lagged(held, limit, oracle int64) error {
	if oracle <= held+limit {
		return Violated("a hold at %d was lost within its cap of %d, with the oracle at %d", held, limit, oracle)
	}
	return nil
}
