package check

import "fmt"

// Spread is where the successful calls of some clients went.
type Spread struct {
	Clients string
	Calls   map[string]int64 // by gateway
	Carried int64            // on a connection that had been answered under an earlier leader
}

// One change of leader may come of a fault that ends every connection, but hardly this many.
const changesToOutlive = 3

// SumSpreads adds them up.
func SumSpreads(spreads []Spread) Spread {
	total := Spread{Calls: map[string]int64{}}
	for _, spread := range spreads {
		total.Carried += spread.Carried
		for gateway, calls := range spread.Calls {
			total.Calls[gateway] += calls
		}
	}
	return total
}

// Spreads requires that every gateway has served each group of clients, and that some connection has
// outlived a leader. Its error is no Violation: the run has only proved too little.
func Spreads(spreads []Spread, leaderChanges int) error {
	for _, spread := range spreads {
		for gateway, calls := range spread.Calls {
			if calls == 0 {
				return fmt.Errorf("%s answered no call of %s", gateway, spread.Clients)
			}
		}
	}
	if len(spreads) > 0 && leaderChanges >= changesToOutlive && SumSpreads(spreads).Carried == 0 {
		return fmt.Errorf("no connection of %s outlived any of %d leaders", spreads[0].Clients, leaderChanges)
	}
	return nil
}
