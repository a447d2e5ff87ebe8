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
	_, err = run("", "ip", "-netns", n.Hub(), "link", "set", port, "master", "hub", "up")
	return err
}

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
func (n *Namespaces) Spare() string {
	return "127.0.0.1:6880" // in the hub
}

// Launcher implements Network.
func (n *Namespaces) Launcher(node int) []string {
	return []string{"ip", "netns", "exec", n.name(node)}
}

// Cut implements Network.
func (n *Namespaces) Cut(links Links) error {
	for to := range links {
		rules := "add table ip jepsen\nadd chain ip jepsen input { type filter hook input priority 0; }\n"
		for from := range links {
			if links[from][to] {
				rules += fmt.Sprintf("add rule ip jepsen input ip saddr %s counter drop\n", host(from))
			}
		}
		if _, err := n.nft(to, rules); err != nil {
			return err
		}
	}
	return nil
}

var countedPackets = regexp.MustCompile(`counter packets [1-9]`)

// Heal implements Network.
func (n *Namespaces) Heal() (bool, error) {
	dropped := false
	for node := 0; node < n.Size; node++ {
		rules, err := n.nft(node, "list table ip jepsen\n")
		if err == nil {
			_, err = n.nft(node, "delete table ip jepsen\n")
		}
		if err != nil {
			return false, err
		}
		dropped = dropped || countedPackets.MatchString(rules)
	}
	return dropped, nil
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
