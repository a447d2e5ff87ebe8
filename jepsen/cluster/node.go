package cluster

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"tideline/jepsen/history"
)

// Node is one member, or the proxy. Its clock may be set from one goroutine, and all else done from another.
type Node struct {
	Name       string
	Address    string // where it listens
	PG         string // where it listens for PostgreSQL's clients
	Advertised string // its address as a member; "" for the proxy

	folder  string
	program string
	command []string
	fail    func(error)
	process *process // the latest

	undisturbedSince atomic.Int64 // when it was started; or never, once it may end
	removed          atomic.Bool
}

// process is one life of a node.
type process struct {
	command   *exec.Cmd
	logOffset int64
	ended     chan struct{}

	// The ends that would be no failure.
	killed, terminated, diskFull atomic.Bool
}

func (n *Node) path(name string) string {
	return filepath.Join(n.folder, name)
}

// Start runs the node, which must not be running.
func (n *Node) Start() error {
	log, err := os.OpenFile(n.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	logOffset := n.LogSize()
	command := exec.Command(n.command[0], n.command[1:]...)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	n.undisturbedSince.Store(history.Now())
	n.process = &process{command: command, logOffset: logOffset, ended: make(chan struct{})}
	go n.watch(n.process)
	return nil
}

// RanSince says whether the node has been left running since that time. Any goroutine may ask.
func (n *Node) RanSince(time int64) bool {
	return !n.removed.Load() && n.undisturbedSince.Load() < time
}

// SetRemoved says whether the node may have been removed, and so may send its clients away.
func (n *Node) SetRemoved(removed bool) {
	n.removed.Store(removed)
}

// StartEmpty runs the node without the data that it had.
func (n *Node) StartEmpty() error {
	if err := os.RemoveAll(n.path("data")); err != nil {
		return err
	}
	return n.Start()
}

// Join says whether the node starts with --join from now on, or as a founder with --peers.
func (n *Node) Join(joins bool) {
	flag := map[bool]string{true: "--join", false: "--peers"}
	for i, word := range n.command {
		if word == flag[!joins] {
			n.command[i] = flag[joins]
		}
	}
}

func (n *Node) watch(p *process) {
	defer close(p.ended)
	p.command.Wait()
	status := p.command.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case p.killed.Load() && status.Signal() == syscall.SIGKILL:
	case p.terminated.Load() && (status.ExitStatus() == 0 || status.Signal() == syscall.SIGTERM):
	case p.diskFull.Load() && status.ExitStatus() == 1 && n.LoggedAfter(p.logOffset, "No space left on device"):
	default:
		n.fail(fmt.Errorf("%s ended with %v; see %s", n.Name, p.command.ProcessState, n.path("log")))
	}
}

// LoggedAfter says whether the log has the text beyond that place.
func (n *Node) LoggedAfter(offset int64, text string) bool {
	log, err := os.ReadFile(n.path("log"))
	return err == nil && strings.Contains(string(log[offset:]), text)
}

// LogSize is a place in the log, for LoggedAfter.
func (n *Node) LogSize() int64 {
	log, err := os.Stat(n.path("log"))
	if err != nil {
		return 0
	}
	return log.Size()
}

// EndsWithin waits for the node to end by itself.
func (n *Node) EndsWithin(patience time.Duration) bool {
	select {
	case <-n.process.ended:
		return true
	case <-time.After(patience):
		return false
	}
}

// Kill ends the node with SIGKILL, and says whether it was running.
func (n *Node) Kill() bool {
	n.undisturbedSince.Store(math.MaxInt64)
	n.process.killed.Store(true)
	err := n.process.command.Process.Kill()
	<-n.process.ended
	return err == nil
}

// Stop ends the node with SIGTERM.
func (n *Node) Stop() {
	n.undisturbedSince.Store(math.MaxInt64)
	n.process.terminated.Store(true)
	n.process.command.Process.Signal(syscall.SIGTERM)
	if !n.EndsWithin(30 * time.Second) {
		n.fail(fmt.Errorf("%s did not stop on SIGTERM", n.Name))
		n.Kill()
	}
}

// Pause sends SIGSTOP.
func (n *Node) Pause() error {
	return n.process.command.Process.Signal(syscall.SIGSTOP)
}

// Resume sends SIGCONT.
func (n *Node) Resume() error {
	return n.process.command.Process.Signal(syscall.SIGCONT)
}

// IsPaused asks the kernel.
func (n *Node) IsPaused() bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process.command.Process.Pid))
	return err == nil && strings.Contains(string(status), "State:\tT")
}

// SetClock puts the node's wall clock this far from the true time.
func (n *Node) SetClock(offset time.Duration) error {
	return n.replace("clock", fmt.Sprint(offset.Milliseconds()))
}

// SetDisk gives the node a fault of tests/shim/disk_faults.c, or with "" a sound disk.
func (n *Node) SetDisk(fault string) error {
	if strings.HasPrefix(fault, "full") {
		n.undisturbedSince.Store(math.MaxInt64)
		n.process.diskFull.Store(true)
	}
	return n.replace("disk", fault)
}

func (n *Node) replace(name, text string) error {
	draft := n.path(name + ".new")
	if err := os.WriteFile(draft, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, n.path(name))
}
