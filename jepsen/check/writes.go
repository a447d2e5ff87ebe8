package check

import (
	"math"
	"sort"

	"tideline/jepsen/history"
)

const never = math.MaxInt64

// write is what is known of one tracked write.
type write struct {
	ticks int64
	// When it was first seen open, when a finish was first sent, and when one was first answered.
	seen, finishing, finished int64
}

// ledger is the history of one collection with UPPER AUTO.
type ledger struct {
	ops      []history.Op
	writes   map[int64]*write
	listings []history.Op // by start
	complete peaks        // the timestamps that were shown to be below the upper
	issued   peaks        // the writes' timestamps
}

// Writes checks tracked writes against the reads, frontiers and listings of their collections.
// Every finish must be there from when it was sent. Of the rest, only successes are needed.
func Writes(ops []history.Op) error {
	return eachCollection(ops, func(own []history.Op) error {
		l := newLedger(own)
		for _, check := range []func() error{l.readsWait, l.upperRises, l.listingsAgree, l.tokensHold, l.readsPass} {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	})
}

func newLedger(ops []history.Op) *ledger {
	l := &ledger{writes: map[int64]*write{}}
	var complete, issued []point
	for _, op := range ops {
		if op.Kind == history.FinishWrite {
			lower(&l.write(op.Arg).finishing, op.Start)
		}
		if op.Error != "" {
			continue
		}
		switch {
		case op.Kind == history.FinishWrite:
			lower(&l.write(op.Arg).finished, op.End)
		case op.Kind == history.OpenWrite:
			lower(&l.write(op.Value).seen, op.End)
			issued = append(issued, point{op.End, op.Value, len(l.ops)})
		case op.Kind == history.ListWrites:
			l.listings = append(l.listings, op)
			for _, ticks := range op.Values {
				lower(&l.write(ticks).seen, op.End)
			}
		case op.Kind == history.Frontiers:
			complete = append(complete, point{op.End, op.Upper - 1, len(l.ops)})
		case op.Ready:
			complete = append(complete, point{op.End, op.Value, len(l.ops)})
		}
		l.ops = append(l.ops, op)
	}
	sort.Slice(l.listings, func(i, j int) bool { return l.listings[i].Start < l.listings[j].Start })
	l.complete, l.issued = peaksOf(complete), peaksOf(issued)
	return l
}

func lower(earliest *int64, at int64) {
	if at < *earliest {
		*earliest = at
	}
}

func (l *ledger) write(ticks int64) *write {
	if l.writes[ticks] == nil {
		l.writes[ticks] = &write{ticks, never, never, never}
	}
	return l.writes[ticks]
}

// readsWait also catches a write that is opened below an earlier read.
func (l *ledger) readsWait() error {
	for _, w := range l.writes {
		if passed := l.complete.before(w.finishing); passed.value >= w.ticks {
			return Violated("the upper passed the unfinished write at %d: %v", w.ticks, l.ops[passed.index])
		}
	}
	return nil
}

// incomplete is a timestamp that the operation shows to be at or above the upper. A read of several
// collections does not say which held it.
func incomplete(op history.Op) (ticks int64, shown bool) {
	if op.Kind == history.Frontiers {
		return op.Upper, true
	}
	return op.Value, op.Kind == history.Read && !op.Ready && len(op.Collections) == 1
}

func (l *ledger) upperRises() error {
	for _, op := range l.ops {
		ticks, shown := incomplete(op)
		if earlier := l.complete.before(op.Start); shown && ticks <= earlier.value {
			return Violated("an upper went back: %v, after %v", op, l.ops[earlier.index])
		}
	}
	return nil
}

func (l *ledger) listingsAgree() error {
	listed := map[[2]int64]bool{}
	for i, listing := range l.listings {
		for _, ticks := range listing.Values {
			listed[[2]int64{int64(i), ticks}] = true
			if l.writes[ticks].finished < listing.Start {
				return Violated("the finished write at %d is open again: %v", ticks, listing)
			}
		}
	}
	for _, w := range l.writes {
		i := sort.Search(len(l.listings), func(i int) bool { return l.listings[i].Start > w.seen })
		for ; i < len(l.listings) && l.listings[i].End < w.finishing; i++ {
			if !listed[[2]int64{int64(i), w.ticks}] {
				return Violated("the open write at %d was lost: %v", w.ticks, l.listings[i])
			}
		}
	}
	return nil
}

func (l *ledger) tokensHold() error {
	opened := map[[2]uint64]int64{}
	for _, op := range l.ops {
		if op.Kind != history.OpenWrite {
			continue
		}
		key := [2]uint64{uint64(op.Process), op.Token}
		if first, repeat := opened[key]; repeat && first != op.Value && op.End < l.writes[first].finishing {
			return Violated("the token of the open write at %d opened another: %v", first, op)
		}
		opened[key] = op.Value
	}
	return nil
}

// readsPass requires a write at or below any timestamp that was not ready. It judges only those
// that G is known to have reached, and only once a later listing has shown up any write whose reply
// was lost.
func (l *ledger) readsPass() error {
	if len(l.listings) == 0 {
		return nil
	}
	var ends []point // with the axes swapped: the latest finish of the writes below a timestamp
	for _, w := range l.writes {
		ends = append(ends, point{at: w.ticks, value: w.finished})
	}
	finished, listed := peaksOf(ends), l.listings[len(l.listings)-1].Start
	for _, op := range l.ops {
		ticks, shown := incomplete(op)
		if shown && op.End < listed && ticks <= l.issued.before(op.Start).value &&
			finished.before(ticks+1).value < op.Start {
			return Violated("no write at or below %d was open, yet it was not ready: %v", ticks, op)
		}
	}
	return nil
}
