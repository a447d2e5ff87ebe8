package workload

import (
	"fmt"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/history"
)

// call makes the request that an operation stands for, and fills in its results. A read uses the
// session's settings.
func (d domain) call(session *client.Session, op *history.Op) *client.Error {
	timeline := d.name
	if len(op.Timelines) > 0 {
		timeline = d.object(op.Timelines[0])
	}
	var ts client.Timestamp
	var err *client.Error
	switch op.Kind {
	case history.Ts:
		err = session.Call(&ts, "ts", timeline)
	case history.Next:
		err = session.Call(&ts, "next", timeline, op.Arg)
	case history.Finalize:
		return session.Call(nil, "finalize", timeline, d.at(op.Arg))
	case history.OpenWrite:
		err = session.Call(&ts, "next", timeline, op.Arg,
			client.Options{"writing": d.objects(op.Collections), "token": op.Token})
		op.Process = int(session.ID())
	case history.FinishWrite:
		return session.Call(nil, "finish", d.at(op.Arg))
	case history.Bind:
		return session.Call(nil, "bind", client.Timestamp{Domain: d.source, Ticks: op.Arg}, d.at(op.Value))
	case history.Reclock:
		err = session.Call(&ts, "reclock", client.Timestamp{Domain: d.source, Ticks: op.Arg}, d.name, waiting)
	case history.Read, history.AwaitRead:
		var selection client.Selection
		err = session.Call(&selection, "read", d.objects(op.Collections), d.readOptions(op))
		ts, op.Ready = selection.Ts, selection.Ready
	case history.Advance:
		return callForFrontier(session, op, "advance", d.reports(op))
	case history.Frontiers:
		return callForFrontier(session, op, "frontiers", d.objects(op.Collections))
	default:
		return session.Call(nil, "sql", d.statement(op))
	}
	if err == nil && ts.Domain != d.id {
		return &client.Error{Code: "wrong_domain", Message: fmt.Sprint("the answer is ", ts)}
	}
	op.Value = ts.Ticks
	return err
}

func (d domain) readOptions(op *history.Op) client.Options {
	options := client.Options{"wait": false}
	if op.Kind == history.AwaitRead {
		options = client.Options{"timeout_ms": waiting["timeout_ms"]}
	}
	if op.Level == history.AsOf {
		options["as_of"] = d.at(op.Arg)
	} else if op.Level == history.AtLeast {
		options["at_least"] = d.at(op.Arg)
	}
	return options
}

func (d domain) reports(op *history.Op) [][]any {
	var upper any
	if op.Arg != history.Closed {
		upper = d.at(op.Arg)
	}
	var reports [][]any
	for _, name := range d.objects(op.Collections) {
		reports = append(reports, []any{name, upper})
	}
	return reports
}

func callForFrontier(session *client.Session, op *history.Op, method string, param any) *client.Error {
	var frontiers []client.Frontier
	err := session.Call(&frontiers, method, param)
	for _, frontier := range frontiers {
		op.Value, op.Upper = frontier.Since.Ticks, history.Closed
		if frontier.Upper != nil {
			op.Upper = frontier.Upper.Ticks
		}
	}
	return err
}

func (d domain) statement(op *history.Op) string {
	spare := d.object(check.Spare)
	switch op.Kind {
	case history.SetSince:
		return fmt.Sprintf("ALTER COLLECTION %s SET (SINCE %d)", d.object(op.Collections[0]), op.Arg)
	case history.CreateDomain:
		return fmt.Sprintf("CREATE TIME DOMAIN %s_domain (TYPE COUNTER)", spare)
	case history.DropDomain:
		return fmt.Sprintf("DROP TIME DOMAIN %s_domain", spare)
	case history.CreateTimeline:
		return fmt.Sprintf("CREATE TIMELINE %s (TIME DOMAIN %s, READ HOLDS off)", spare, d.name)
	case history.DropTimeline:
		return "DROP TIMELINE " + spare
	case history.CreateCollection:
		return fmt.Sprintf(
			"CREATE COLLECTION %s (TIME DOMAIN %s, SINCE 0, UPPER %d, RETAIN HISTORY FOREVER)",
			spare, d.name, op.Arg)
	case history.DropCollection:
		return "DROP COLLECTION " + spare
	case history.CreateHold:
		return fmt.Sprintf("CREATE HOLD %s ON (%s) AT %d NOWAIT", spare, spare, op.Arg)
	case history.DropHold:
		return "DROP HOLD " + spare
	}
	panic("no statement for " + op.Kind)
}
