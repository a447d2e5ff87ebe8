package check

import "tideline/jepsen/history"

// Row checks a row of a subscription against the one before it.
func Row(before, row history.Op) error {
	if row.Value < before.Value || row.Upper < before.Upper {
		return Violated("a subscription went back: %v, after %v", row, before)
	}
	return nil
}

// LastRow checks that a subscription was told of every upper that anyone had seen by that time.
func LastRow(row history.Op, ops []history.Op, by int64) error {
	for _, op := range ops {
		if op.Kind == history.Frontiers && op.Collections[0] == row.Collections[0] &&
			op.Upper > row.Upper && op.End < by {
			return Violated("a subscription fell silent after %v, and missed %v", row, op)
		}
	}
	return nil
}
