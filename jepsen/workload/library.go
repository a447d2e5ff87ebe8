package workload

import (
	"fmt"
	"strings"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// As in library/driver.c.
const driverCallers = 4

// The library repeats calls, so a `next` may skip timestamps that the model would expect. Its calls
// are checked for uniqueness and order.
func runLibrary(l *lane) {
	l.withStore([]string{"held"}, func(s *store) {
		var stamps journal[check.Stamp]
		defer stamps.judge(l, s.domain, "uniqueness and order", check.Order)()
		err := drive(s, func(op history.Op) {
			if op.Error != "" {
				l.succeeded(string(op.Kind), &client.Error{Code: op.Error, Message: "from libtideline"})
			}
			if op.Kind.IsHold() {
				s.addHold(op, s.collections[0])
				return
			}
			l.record(op)
			if op.Kind != history.Read {
				stamps.add(check.AppendStamps(nil, op)...)
			}
		})
		if err != nil {
			l.Verdicts.Add("library: driver", 0, err)
		}
	})
}

// drive runs the driver until the lane ends, and hands over each operation that it prints.
func drive(s *store, take func(history.Op)) error {
	l := s.lane
	driver, err := l.startProgram(l.Driver, strings.Join(l.Advertised, ","), s.domain.name,
		s.domain.object(s.collections[0]), fmt.Sprint(l.interval(driverCallers).Microseconds()))
	if err != nil {
		return err
	}
	go func() {
		<-l.ctx.Done()
		driver.input.Close()
	}()
	for driver.lines.Scan() {
		op := history.Op{Domain: s.domain.name}
		if _, err := fmt.Sscan(driver.lines.Text(),
			&op.Process, &op.Kind, &op.Arg, &op.Start, &op.End, &op.Value, &op.Error); err != nil {
			return fmt.Errorf("the driver printed %q: %w", driver.lines.Text(), err)
		}
		if op.Error == "ok" {
			op.Error = ""
		}
		take(op)
	}
	return driver.Wait()
}
