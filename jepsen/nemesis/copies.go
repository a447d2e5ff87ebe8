package nemesis

import (
	"fmt"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
	"tideline/jepsen/history"
)

// A bare majority goes on, and then one of it returns with an old copy of its directory, beside the
// members that missed it all. Together they would be a majority that has forgotten.
func (n *nemesis) putCopyBack() (outcome, error) {
	order := n.group(n.leaderFirst())
	half := len(order) / 2
	knowing, copied, behind := order[:half], order[half], order[half+1:]
	inPlace := n.random.Intn(2) == 0
	result := outcome{detail: fmt.Sprint(copied.Name, " beside ", behind, ", in place: ", inPlace)}

	order[half:].kill()
	if err := inTurn(copied.CopyData, copied.Start, n.awaitLeader); err != nil {
		return result, err
	}
	n.linger()
	order[:half+1].kill()
	if err := inTurn(func() error { return copied.PutCopyBack(inPlace) }, order[half:].start); err != nil {
		return result, err
	}
	if n.eventually((*cluster.Node).Leads) {
		n.linger() // for the workloads to show what is lost
		return result, check.Violated("a copy of %s's directory helped to elect a leader", copied.Name)
	}
	var status client.Status
	result.confirmed = copied.Call(&status, "status") == nil && status.Waiting != nil
	if err := knowing.start(); err != nil {
		return result, err
	}
	return result, n.await("replacing the copy of "+copied.Name, func() bool {
		var status client.Status
		return copied.Call(&status, "status") == nil && status.Waiting == nil && n.votes()[copied.Advertised]
	})
}

// No node can tell an old copy that the operator vouches for, so it really does forget. That is
// tried on a cluster of one beside the run's, where a client that has seen more must be refused.
func (n *nemesis) adoptOldCopy() (result outcome, err error) {
	node, err := n.cluster.Bystander()
	if err == nil {
		err = node.Start()
	}
	if err != nil {
		return result, err
	}
	defer func() { err = firstOf(err, node.Discard()) }()
	result.detail = node.Name

	witness := client.NewCluster("", node.Gateway())
	// It returns the first answer that no fault explains.
	ask := func(known *client.Cluster, result any, method string, params ...any) (answer *client.Error, err error) {
		session := client.NewSession(known, 0)
		defer session.Close()
		err = n.await(method, func() bool {
			answer = session.Call(result, method, params...)
			return answer == nil || !answer.Transient()
		})
		return answer, err
	}
	var issued, again client.Timestamp
	take := func(known *client.Cluster, times int, ts *client.Timestamp) func() error {
		return func() error {
			for ; times > 0; times-- {
				if answer, err := ask(known, ts, "next", "steps", 1); answer != nil || err != nil {
					return fmt.Errorf("next: %v, %w", answer, err)
				}
			}
			return nil
		}
	}
	restart := func(steps ...func() error) func() error {
		return func() error {
			node.Kill()
			return inTurn(append(steps, node.Start)...)
		}
	}
	err = n.await("founding a cluster", func() bool {
		var status client.Status
		ready := node.Call(nil, "sql", "CREATE TIME DOMAIN IF NOT EXISTS steps (TYPE COUNTER)") == nil &&
			node.Call(&status, "status") == nil
		witness.ID = status.Cluster
		return ready
	})
	if err != nil {
		return result, err
	}
	// Half of the time, a newcomer has the log grow past the place that the witness has seen.
	newcomer := client.NewCluster(witness.ID, node.Gateway())
	err = inTurn(
		restart(node.CopyData), take(witness, 10, &issued),
		restart(func() error { return node.PutCopyBack(false) }, node.Adopt),
		take(newcomer, 40*n.random.Intn(2), &again))
	if err != nil {
		return result, err
	}
	answer, err := ask(witness, &again, "next", "steps", 1)
	if answer == nil && err == nil {
		return result, check.Violated(
			"a cluster that has forgotten timestamps up to %d gave %d to a client that had seen them",
			issued.Ticks, again.Ticks)
	}
	result.confirmed = answer != nil && answer.Code == history.WentBack
	return result, err
}
