package nemesis

import (
	"fmt"
	"time"

	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
)

// How long a change of members may take once nothing else is wrong.
const changePatience = time.Minute

// votes gives, for each member that the leader lists, whether it votes; or nil without a leader.
func (n *nemesis) votes() map[string]bool {
	var members struct {
		Rows [][]any `msgpack:"rows"`
	}
	if !n.ask(&members, "SHOW MEMBERS") {
		return nil
	}
	votes := map[string]bool{}
	for _, row := range members.Rows {
		votes[row[0].(string)] = row[2].(bool)
	}
	return votes
}

// tell gives the statement to whichever node leads.
func (n *nemesis) tell(statement string) bool {
	return n.ask(nil, statement)
}

func (n *nemesis) ask(result any, statement string) bool {
	for _, node := range n.cluster.Nodes {
		if node.Leads() && node.Call(result, "sql", statement) == nil {
			return true
		}
	}
	return false
}

func (n *nemesis) awaitLeader() error {
	return n.await("an election", func() bool { return n.tell("SHOW MEMBERS") })
}

// await repeats the step until it says that the change is made.
func (n *nemesis) await(change string, step func() bool) error {
	for deadline := time.Now().Add(changePatience); !step(); n.sleep(50 * time.Millisecond) {
		if n.ctx.Err() != nil {
			return n.ctx.Err()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s took over %v", change, changePatience)
		}
	}
	return nil
}

// disturb lets another fault fall into the middle of a change, two times in three.
func (n *nemesis) disturb() (err error) {
	n.sleep(n.between(0, 10*time.Millisecond))
	switch n.random.Intn(3) {
	case 0:
		_, err = n.kill()
	case 1:
		_, err = n.partitionLeader()
	}
	return err
}

func (n *nemesis) remove(node *cluster.Node) error {
	statement := fmt.Sprintf("ALTER CLUSTER DROP MEMBER '%s'", node.Advertised)
	n.tell(statement)
	if err := n.disturb(); err != nil {
		return err
	}
	return n.await("removing "+node.Name, func() bool {
		votes := n.votes()
		if _, listed := votes[node.Advertised]; votes != nil && !listed {
			return true
		}
		n.tell(statement)
		return false
	})
}

// replace takes the node out of the cluster, and has it join again with no data.
func (n *nemesis) replace(node *cluster.Node) error {
	node.SetRemoved(true)
	if err := n.remove(node); err != nil {
		return err
	}
	n.linger() // The smaller cluster serves, beside a removed node that still runs.
	node.Kill()
	node.SetRemoved(false)
	node.Join(true)
	if err := node.StartEmpty(); err != nil {
		return err
	}
	n.sleep(n.between(0, 100*time.Millisecond))
	if err := n.disturb(); err != nil {
		return err
	}
	return n.await("adding "+node.Name, func() bool { return n.votes()[node.Advertised] })
}

func (n *nemesis) replaceMember() (outcome, error) {
	node := n.victims()[0]
	err := n.replace(node)
	return outcome{node.Name, err == nil}, err
}

// A node that has lost its data comes back at its old address, and must take no part.
func (n *nemesis) wipeMember() (outcome, error) {
	node := n.victims()[0]
	node.Kill()
	if err := node.StartEmpty(); err != nil {
		return outcome{}, err
	}
	n.linger()
	var status client.Status
	if err := n.await("starting "+node.Name, func() bool { return node.Call(&status, "status") == nil }); err != nil {
		return outcome{}, err
	}
	if status.Waiting == nil {
		return outcome{}, fmt.Errorf("%s takes part in the cluster without its data", node.Name)
	}
	node.Join(false) // With --join it would be back as soon as its place was free.
	node.Kill()
	if err := node.Start(); err != nil {
		return outcome{}, err
	}
	err := n.replace(node)
	return outcome{node.Name, err == nil}, err
}

func (n *nemesis) anotherLeads(former *cluster.Node) bool {
	return n.eventually(func(node *cluster.Node) bool {
		return node != former && node.Leads()
	})
}

func (n *nemesis) transfer() (outcome, error) {
	leader := n.group(n.leaderFirst())[0]
	n.tell("ALTER CLUSTER TRANSFER LEADER")
	return outcome{leader.Name, n.anotherLeads(leader)}, nil
}

func (n *nemesis) terminate() (outcome, error) {
	leader := n.group(n.leaderFirst())[0]
	leader.Stop()
	replaced := n.anotherLeads(leader)
	return outcome{leader.Name, replaced}, leader.Start()
}
