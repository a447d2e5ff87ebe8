package check

import (
	"math"
	"sort"
)

// point is a value seen at a time, by the operation with this index.
type point struct {
	at, value int64
	index     int
}

// peaks is the points that beat every earlier one, in order of time.
type peaks []point

// peaksOf takes the slice over.
func peaksOf(points []point) peaks {
	sort.Slice(points, func(i, j int) bool { return points[i].at < points[j].at })
	kept := points[:0]
	for _, p := range points {
		if len(kept) == 0 || p.value > kept[len(kept)-1].value {
			kept = append(kept, p)
		}
	}
	return kept
}

// before is the highest point strictly before a time, or else one below every value.
func (p peaks) before(at int64) point {
	count := sort.Search(len(p), func(i int) bool { return p[i].at >= at })
	if count == 0 {
		return point{value: math.MinInt64}
	}
	return p[count-1]
}
