package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// Namespaces is a Network with a network namespace for each node, parted by nftables. Their
// bridge is in one more, the hub, where the clients must run. None has a route to anywhere else.
type Namespaces struct {
	Prefix string // of their names
	Size   int
	made   []string
}

// NewNamespaces makes them.
func NewNamespaces(size int) (*Namespaces, error) {
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("--network netns needs root; the default, proxy, does not")
	}
	n := &Namespaces{Prefix: fmt.Sprintf("tideline-jepsen-%d", os.Getpid()), Size: size}
	err := n.add(n.Hub(),
		"link add hub type bridge", "address add 192.0.2.254/24 dev hub", "link set hub up")
	for node := 0; node < size && err == nil; node++ {
		err = n.addNode(node)
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Namespaces) addNode(node int) error {
	port := fmt.Sprint("node", node)
	err := n.add(n.name(node),
		fmt.Sprintf("link add eth0 type veth peer name %s netns %s", port, n.Hub()),
		fmt.Sprintf("address add %s/24 dev eth0", host(node)), "link set eth0 up")
	if err != nil {
		return err
	}
	if _, err = run("", "ip", "-netns", n.Hub(), "link", "set", port, "master", "hub", "up"); err != nil {
		return err
	}
	_, err = n.nft(node, standingRules)
	return err
}

// Peers and gateways dial the same port, so a connection is marked by its first bytes.
var standingRules = fmt.Sprintf(`table ip jepsen {
	counter peers {}
	counter links {}
	chain classify {
		meta l4proto tcp ct direction original ct mark 0 @ih,0,%d 0x%x ct mark set %d
		meta l4proto tcp ct direction original ct mark 0 @ih,0,%d 0x%x ct mark set %d
	}
	chain cut {}
	chain output { type filter hook output priority 0; jump classify; }
	chain input { type filter hook input priority 0; jump classify; jump cut; }
}
`, 8*len(peerPreamble), peerPreamble, peerMark, 8*len(linkPreface), linkPreface, linkMark)

const (
	peerMark = 1
	linkMark = 2
)

func (n *Namespaces) add(name string, commands ...string) error {
	if _, err := run("", "ip", "netns", "add", name); err != nil {
		return err
	}
	n.made = append(n.made, name)
	script := "link set lo up\n" + strings.Join(commands, "\n") + "\n"
	_, err := run(script, "ip", "-netns", name, "-batch", "-")
	return err
}

// Close deletes the namespaces that NewNamespaces made.
func (n *Namespaces) Close() {
	for _, name := range n.made {
		if _, err := run("", "ip", "netns", "delete", name); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

// Hub names the clients' namespace.
func (n *Namespaces) Hub() string {
	return n.Prefix + "-hub"
}

func (n *Namespaces) name(node int) string {
	return fmt.Sprintf("%s-%d", n.Prefix, node)
}

func host(node int) string {
	return fmt.Sprintf("192.0.2.%d", node+1)
}

// Addresses implements Network.
func (n *Namespaces) Addresses(node int) (listen, advertise string) {
	address := host(node) + ":6880"
	return address, address
}

// Spare implements Network.
func (n *Namespaces) Spare(index int) string {
	return fmt.Sprint("127.0.0.1:", 6880+index) // in the hub
}

// Launcher implements Network.
func (n *Namespaces) Launcher(node int) []string {
	return []string{"ip", "netns", "exec", n.name(node)}
}

// Cut implements Network.
func (n *Namespaces) Cut(links Links, traffic Traffic) error {
	drops := []string{fmt.Sprintf("ct mark %d counter name peers drop", peerMark)}
	if traffic == AllTraffic {
		drops = append(drops, fmt.Sprintf("ct mark %d counter name links drop", linkMark), "drop")
	}
	for to := range links {
		rules := ""
		for from := range links {
			for _, drop := range drops {
				if links[from][to] {
					rules += fmt.Sprintf("add rule ip jepsen cut ip saddr %s %s\n", host(from), drop)
				}
			}
		}
		if _, err := n.nft(to, rules); err != nil {
			return err
		}
	}
	return nil
}

func counted(counters, name string) bool {
	return regexp.MustCompile(`counter ` + name + ` {\s*packets [1-9]`).MatchString(counters)
}

// Heal implements Network.
func (n *Namespaces) Heal() (stopped Stopped, err error) {
	for node := 0; node < n.Size; node++ {
		counters, err := n.nft(node, "flush chain ip jepsen cut\nreset counters table ip jepsen\n")
		if err != nil {
			return stopped, err
		}
		stopped.Peers = stopped.Peers || counted(counters, "peers")
		stopped.Links = stopped.Links || counted(counters, "links")
	}
	return stopped, nil
}

func (n *Namespaces) nft(node int, script string) (string, error) {
	return run(script, append(n.Launcher(node), "nft", "--file", "-")...)
}

func run(input string, words ...string) (string, error) {
	command := exec.Command(words[0], words[1:]...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, output)
	}
	return string(output), nil
}
