package check

import "tideline/jepsen/history"

// Identity checks calls that rely on an object which has since been dropped and made again.
func Identity(ops []history.Op) error {
	for _, op := range ops {
		endsHold := op.Kind == history.StaleRelease || op.Kind == history.StaleCommit
		if op.Refusal == "" {
			return Violated("a session took an object's successor for the object: %v", op)
		}
		if endsHold && op.Refusal != history.HoldLost {
			return Violated("a session was not told that it had lost its hold: %v", op)
		}
	}
	return nil
}
