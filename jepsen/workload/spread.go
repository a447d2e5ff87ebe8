package workload

import (
	"fmt"
	"strings"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
)

// A library chooses its own gateway, so these workloads have few calls that the harness can count.
func usesLibrary(w Workload) bool {
	return w.Name == "bank" || strings.HasPrefix(w.Name, "library-")
}

// spreads lists the clients that are to be spread over every gateway, by port.
func (r *Running) spreads() (rpc, pg []check.Spread) {
	for _, l := range r.lanes {
		if l.clock || usesLibrary(l.workload) {
			continue // The two lanes of a workload count together.
		}
		rpc = append(rpc, spreadOf(l.workload.Name, l.Cluster))
		if l.workload.Name == "postgres" {
			pg = append(pg, spreadOf("pgx", l.pg))
		}
	}
	return rpc, pg
}

func spreadOf(name string, share *client.Cluster) check.Spread {
	spread := check.Spread{Clients: name, Calls: map[string]int64{}, Carried: share.Spread.Carried.Load()}
	for i, gateway := range share.Gateways {
		spread.Calls[gateway.Name] = share.Spread.Calls[i].Load()
	}
	return spread
}

func (r *Running) leaderChanges() int {
	return r.lanes[0].Cluster.Reign().Number - 1
}

// CheckSpread fails a run that has left a gateway, or the carrying of sessions, untried.
func (r *Running) CheckSpread() error {
	rpc, pg := r.spreads()
	if err := check.Spreads(rpc, r.leaderChanges()); err != nil {
		return err
	}
	return check.Spreads(pg, r.leaderChanges())
}

// DescribeSpread gives the counts of each port.
func (r *Running) DescribeSpread() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Changes of leader: %d.", r.leaderChanges())
	describe := func(port string, spreads []check.Spread) {
		if len(spreads) == 0 {
			return
		}
		total := check.SumSpreads(spreads)
		fmt.Fprintf(&text, "\nCalls on the %s port:", port)
		for _, gateway := range r.lanes[0].Cluster.Gateways {
			fmt.Fprintf(&text, " %s %d,", gateway.Name, total.Calls[gateway.Name])
		}
		fmt.Fprintf(&text, " and of those %d on a connection that had outlived a leader.", total.Carried)
	}
	rpc, pg := r.spreads()
	describe("RPC", rpc)
	describe("PostgreSQL", pg)
	return text.String()
}
