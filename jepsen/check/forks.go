package check

import (
	"math"

	"tideline/jepsen/history"
)

// A domain forgets an id after this many restarts.
const forksKept = 16

// branch is one history of an LSN domain.
type branch struct {
	fork, id           int64
	sent, known        int64 // when its restart was first sent, and first acknowledged
	reports, confirmed peaks // with its id: from when they were sent, and acknowledged
}

type branches []branch

// Forks checks the reports and reads of one collection, in a domain that is restarted. Branch 0 is
// there as a restart too, and each is acknowledged before the next is sent. Every restart and report
// must be there from when it was sent.
func Forks(ops []history.Op) error {
	all, err := branchesOf(ops)
	for i := 0; err == nil && i < len(ops); i++ {
		op := ops[i]
		if op.Kind != history.Restart && op.Error == "" {
			err = all.checkID(op)
		}
		if err == nil && op.Kind == history.ForkedRead && op.Error == "" && op.Refusal == "" {
			err = all.checkRead(op)
		}
	}
	return err
}

func branchesOf(ops []history.Op) (branches, error) {
	var all branches
	reports, confirmed := map[int][]point{}, map[int][]point{}
	for _, op := range ops {
		if op.Kind == history.Restart && op.Process == len(all) {
			all = append(all, branch{fork: op.Arg, sent: op.Start, known: math.MaxInt64})
		}
		done := op.Error == "" && op.Refusal == ""
		if op.Kind == history.Report {
			reports[op.Process] = append(reports[op.Process], point{at: op.Start, value: op.Arg})
		}
		if op.Kind == history.Report && done {
			confirmed[op.Process] = append(confirmed[op.Process], point{at: op.End, value: op.Arg})
		}
		if op.Kind != history.Restart || !done {
			continue
		}
		b := &all[op.Process]
		if b.id == 0 {
			b.id, b.known = op.Value, op.End
		} else if b.id != op.Value {
			return nil, Violated("the repeat of a restart gave another id than %d: %v", b.id, op)
		}
	}
	for i := range all {
		all[i].reports, all[i].confirmed = peaksOf(reports[i]), peaksOf(confirmed[i])
	}
	return all, nil
}

// checkID requires an LSN to be refused beyond a fork that was acknowledged, and accepted unless it
// is beyond one that was sent.
func (all branches) checkID(op history.Op) error {
	excused := false
	for i, later := range all[op.Process+1:] {
		if op.Refusal == "" && op.Arg > later.fork && later.known < op.Start {
			return Violated("an LSN was accepted beyond the fork at %d: %v", later.fork, op)
		}
		excused = excused || (later.sent < op.End && (op.Arg > later.fork || i+1 >= forksKept))
	}
	if op.Refusal != "" && !excused {
		return Violated("an LSN was refused, and is beyond no fork: %v", op)
	}
	return nil
}

// checkRead goes by the branch whose id the answer has. A read is ready only if its LSN may have
// been reported there, and always if it has been.
func (all branches) checkRead(op history.Op) error {
	on := op.Process
	for on < len(all) && all[on].id != op.Value && all[on].id != 0 {
		on++
	}
	if on == len(all) || (on+1 < len(all) && all[on+1].known < op.Start) {
		return Violated("the answer does not have the domain's id: %v", op)
	}
	possible, certain := false, false
	for i := on; i >= 0; i-- {
		possible = possible || all[i].reports.before(op.End).value >= op.Arg
		certain = certain || all[i].confirmed.before(op.Start).value >= op.Arg
		if certain || op.Arg > all[i].fork {
			break
		}
	}
	if op.Ready && !possible {
		return Violated("a read was ready for an LSN that nothing reported on its branch: %v", op)
	}
	if !op.Ready && certain {
		return Violated("a report that is beyond no fork was taken back: %v", op)
	}
	return nil
}
