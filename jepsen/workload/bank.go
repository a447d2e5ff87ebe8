package workload

import (
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/history"
)

// As in examples/bank/bank.c.
const bankLease = 2 * time.Second

var kindOfRole = map[string]history.Kind{
	"write": history.Transfer, "read": history.Snapshot, "collect": history.Collect,
}

// bank is the processes of examples/bank on one LMDB store.
type bank struct {
	lane   *lane
	folder string
	ops    journal[history.Op]
	latest atomic.Pointer[history.Op] // transfer
	goal   *history.Op                // the transfer that the collector is to pass
}

func runBank(l *lane) {
	d, created := l.createOwnDomain(6)
	if !created {
		return
	}
	b := &bank{lane: l, folder: filepath.Join(l.Folder, l.name)}
	defer b.ops.judge(l, d, "snapshots against transfers", check.Bank)()
	roles := []string{"read", "read", "collect"}
	for i := 0; i < check.BankWriters; i++ {
		roles = append(roles, "write")
	}
	var processes group
	for id, role := range roles {
		id, role, random := id, role, fork(l.seeds)
		processes.start(func() {
			l.Verdicts.Add("bank: no unexplained exit", 0, b.run(id, role, random))
		})
	}
	processes.Wait()
}

// run has one process do a round at a time, until the lane ends.
func (b *bank) run(id int, role string, random *rand.Rand) error {
	l := b.lane
	if err := os.MkdirAll(b.folder, 0o755); err != nil {
		return err
	}
	p, err := l.startProgram(l.Bank, "-s", "-n", l.name, role, b.folder)
	if err != nil {
		return err
	}
	go func() {
		<-l.ctx.Done()
		p.Process.Signal(syscall.SIGTERM)
	}()
	pace := l.interval(12)
	for err == nil && sleep(l.ctx, time.Duration(random.Int63n(int64(2*pace)))) {
		op := history.Op{Domain: l.name, Process: id, Kind: kindOfRole[role], Start: history.Now()}
		fmt.Fprintln(p.input)
		if role != "collect" && random.Int63n(int64(20*bankLease)) < int64(pace) {
			b.freeze(p, random)
		}
		if !p.lines.Scan() {
			break
		}
		op.End = history.Now()
		if err = parseRound(p.lines.Text(), &op); err == nil {
			b.add(op)
		}
	}
	p.input.Close()
	// Early on, a process has no handler for the SIGTERM above.
	if exit := p.Wait(); exit != nil && p.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		return fmt.Errorf("%s: %s: %w", l.name, role, exit)
	}
	return err
}

// freeze stops a process in mid-round until its lease has lapsed. A writer's write is then an orphan
// that may yet arrive, and a reader has lost its hold.
func (b *bank) freeze(p *program, random *rand.Rand) {
	time.Sleep(time.Duration(random.Intn(2000)) * time.Microsecond)
	p.Process.Signal(syscall.SIGSTOP)
	sleep(b.lane.ctx, bankLease*3/2)
	p.Process.Signal(syscall.SIGCONT)
}

func parseRound(line string, op *history.Op) error {
	word, rest, _ := strings.Cut(line, " ")
	if word == "failed" {
		op.Error = rest
		return nil
	}
	var numbers []int64
	for _, field := range strings.Split(rest, " ") {
		number, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return fmt.Errorf("the bank printed %q: %w", line, err)
		}
		numbers = append(numbers, number)
	}
	op.Value = numbers[0]
	switch {
	case word == "moved" && len(numbers) == 4, word == "snapshot":
		op.Values = numbers[1:]
	case word == "collected" && len(numbers) == 2:
		op.Arg = numbers[1]
	case len(numbers) == 1:
		op.Error = word
	default:
		return fmt.Errorf("the bank printed %q", line)
	}
	return nil
}

func (b *bank) add(op history.Op) {
	b.lane.record(op)
	b.ops.add(op)
	switch {
	case op.Error != "":
	case op.Kind == history.Transfer:
		b.latest.Store(&op)
	case op.Kind == history.Collect && b.goal == nil:
		b.goal = b.latest.Load()
	case op.Kind == history.Collect && op.Value >= b.goal.Value:
		b.lane.record(history.Op{
			Domain: op.Domain, Kind: history.Compaction, Value: b.goal.Value, Start: b.goal.Start, End: op.End,
		})
		b.goal = nil
	}
}
