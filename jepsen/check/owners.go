package check

import "tideline/jepsen/history"

// Owners checks the claims of one collection, and the reports that were made under them.
func Owners(ops []history.Op) error {
	var acknowledged []point
	claims := map[int64]history.Op{}
	for i, op := range ops {
		if op.Kind != history.Claim || op.Error != "" {
			continue
		}
		if other, taken := claims[op.Value]; taken {
			return Violated("two claims got one epoch: %v and %v", other, op)
		}
		claims[op.Value] = op
		acknowledged = append(acknowledged, point{op.End, op.Value, i})
	}
	highest := peaksOf(acknowledged)
	for _, op := range ops {
		before := highest.before(op.Start)
		switch {
		case op.Kind == history.Claim:
			if op.Error == "" && op.Value < before.value {
				return Violated("an epoch went back: %v after %v", op, ops[before.index])
			}
		case op.Error == "" && int64(op.Token) < before.value:
			return Violated("a replaced owner's report succeeded: %v after %v", op, ops[before.index])
		case op.Error == history.Fenced && !hasRival(ops, op):
			return Violated("an owner was fenced by no one: %v", op)
		case op.Error != "" && op.Error != history.Fenced && !history.IsTransient(op.Error):
			return Violated("an upper moved under its owner, or a report was wrongly refused: %v", op)
		}
	}
	return nil
}

// A claim whose outcome is unknown may take effect at any later time.
func hasRival(ops []history.Op, report history.Op) bool {
	for _, op := range ops {
		if op.Kind == history.Claim && op.Start <= report.End &&
			(history.IsUnknown(op.Error) || op.Value > int64(report.Token)) {
			return true
		}
	}
	return false
}
