package check

import (
	"fmt"
	"sort"

	"tideline/jepsen/history"
)

// Stamp is a successful call on a global timeline, small enough to keep millions of.
type Stamp struct {
	start, end, ticks int64
	count             int32 // of a next; or one of the following
}

const (
	countOfTs       = 0
	countOfFinalize = -1
)

// AppendStamps adds the successful calls of a ts, a next, a finalize or a batch.
func AppendStamps(stamps []Stamp, op history.Op) []Stamp {
	for _, ticks := range op.Values {
		stamps = append(stamps, Stamp{op.Start, op.End, ticks, int32(op.Arg)})
	}
	switch {
	case op.Error != "" || op.Kind == history.Batch:
		return stamps
	case op.Kind == history.Finalize:
		return append(stamps, Stamp{op.Start, op.End, op.Arg, countOfFinalize})
	}
	return append(stamps, Stamp{op.Start, op.End, op.Value, int32(op.Arg)})
}

func (s Stamp) highest() int64 {
	return s.ticks + max(int64(s.count)-1, 0)
}

func (s Stamp) String() string {
	call := fmt.Sprintf("next(%d) = %d", s.count, s.ticks)
	if s.count == countOfTs {
		call = fmt.Sprintf("ts() = %d", s.ticks)
	} else if s.count == countOfFinalize {
		call = fmt.Sprintf("finalize(%d)", s.ticks)
	}
	return fmt.Sprintf("%s during [%d, %d]", call, s.start, s.end)
}

// Order checks, in O(n log n), that write timestamps are unique, and that no call returned less
// than one which had ended before it began, nor a `next` as much.
func Order(stamps []Stamp) error {
	points := make([]point, len(stamps))
	var writes []int
	for i, stamp := range stamps {
		points[i] = point{stamp.end, stamp.highest(), i}
		if stamp.count > 0 {
			writes = append(writes, i)
		}
	}
	ended := peaksOf(points)
	for _, stamp := range stamps {
		floor := ended.before(stamp.start)
		if stamp.count == countOfTs && stamp.ticks < floor.value ||
			stamp.count > 0 && stamp.ticks <= floor.value {
			return Violated("time went back: %v, after %v", stamp, stamps[floor.index])
		}
	}
	sort.Slice(writes, func(i, j int) bool { return stamps[writes[i]].ticks < stamps[writes[j]].ticks })
	for i := 1; i < len(writes); i++ {
		if lower, higher := stamps[writes[i-1]], stamps[writes[i]]; higher.ticks <= lower.highest() {
			return Violated("a write timestamp was issued twice: %v, and %v", lower, higher)
		}
	}
	return nil
}
