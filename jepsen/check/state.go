package check

import "tideline/jepsen/history"

// The objects of a modelled domain. Every collection retains its history forever and no timeline
// holds any, so a since moves only when it is set.
const (
	Fresh   = "fresh"   // a shared timeline
	Fast    = "fast"    // another
	Stale   = "stale"   // a fast one with MAX STALENESS Staleness
	Private = "private" // each process's temporary timeline: fresh if the process is even, or fast

	A = "a" // collections, with the since 0 and the upper 1
	B = "b"

	// The name of a collection, a fresh timeline, a time domain and a hold on that collection, none
	// of which exists at first.
	Spare = "spare"

	Staleness = 20
	Processes = 4
)

var (
	timelineSlots   = map[string]int{Fresh: 0, Fast: 1, Stale: 2, Spare: 3, Private: 4}
	collectionSlots = map[string]int{A: 0, B: 1, Spare: 2}
)

type timeline struct {
	exists, fresh, bounded bool
	last                   int64

	// A call with an unknown outcome may have raised `last` further, though not above G.
	vague bool
}

type collection struct {
	exists       bool
	since, upper int64
}

// state is one domain. It is comparable, and a copy shares nothing.
type state struct {
	clock       bool
	g           int64 // in a clock domain, the least that G can be
	timelines   [4 + Processes]timeline
	collections [3]collection
	spareDomain bool
	holdExists  bool
	holdAt      int64
}

func initialState(clock bool) state {
	s := state{clock: clock}
	*s.timeline(Fresh, 0) = timeline{exists: true, fresh: true}
	*s.timeline(Fast, 0) = timeline{exists: true}
	*s.timeline(Stale, 0) = timeline{exists: true, bounded: true}
	for process := 0; process < Processes; process++ {
		*s.timeline(Private, process) = timeline{exists: true, fresh: process%2 == 0}
	}
	*s.collection(A) = collection{exists: true, upper: 1}
	*s.collection(B) = collection{exists: true, upper: 1}
	return s
}

func (s *state) timeline(name string, process int) *timeline {
	if name == Private {
		return &s.timelines[timelineSlots[name]+process]
	}
	return &s.timelines[timelineSlots[name]]
}

func (s *state) collection(name string) *collection {
	return &s.collections[collectionSlots[name]]
}

// bounds gives the highest since and the lowest upper of those of the collections that exist.
func (s *state) bounds(names []string) (since, upper int64) {
	upper = history.Closed
	for _, name := range names {
		if c := s.collection(name); c.exists {
			since, upper = max(since, c.since), min(upper, c.upper)
		}
	}
	return since, upper
}

// wish is where a timeline would be for collections with this lowest upper.
func (s *state) wish(t *timeline, upper int64) int64 {
	if upper == history.Closed {
		_, upper = s.bounds([]string{A, B, Spare})
	}
	wish := t.last
	if t.fresh {
		wish = max(wish, min(upper-1, s.g))
	}
	if t.bounded {
		wish = max(wish, s.g-Staleness)
	}
	return wish
}

func min(a, b int64) int64 {
	if a < b {
		return a
	}
	return b
}

func max(a, b int64) int64 {
	if a > b {
		return a
	}
	return b
}
