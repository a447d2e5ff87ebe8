package main

import (
	"context"
	"log"

	"tideline"
)

func (p *puppet) call(ctx context.Context, o order) (any, error) {
	client := p.client.Load()
	switch o.Call {
	case "open":
		opened, err := tideline.Open(ctx, o.config())
		p.client.Store(opened)
		return nil, err
	case "close":
		return nil, client.Close()
	case "cluster":
		return client.Cluster(), nil
	case "cancel":
		if cancel, ok := p.cancels.Load(o.Order); ok {
			cancel.(context.CancelFunc)()
		}
		return nil, nil
	case "trusted_ms":
		return p.trusted(o).Milliseconds(), nil
	case "release":
		return nil, p.release(ctx, o)
	case "sql":
		r, err := client.SQL(ctx, o.Statement)
		if err != nil {
			return nil, err
		}
		return object{"tag": r.Tag, "columns": listed(r.Columns), "rows": listed(r.Rows)}, nil
	case "reclock":
		domain, err := tideline.OpenDomain[tideline.Any](ctx, client, o.Domain)
		if err != nil {
			return nil, err
		}
		return stamped(domain.Reclock(ctx, o.From.timestamp()))
	}
	return p.callUntyped(ctx, client.Untyped(), o)
}

func stamped(t timestamp, err error) (any, error) { return pairOf(t), err }

func (p *puppet) callUntyped(
	ctx context.Context, all *tideline.Domain[tideline.Any], o order,
) (any, error) {
	timeline, collections := all.Timeline(o.Timeline), all.Collections(o.Collections...)
	switch o.Call {
	case "ts":
		if o.After != (pair{}) {
			return stamped(timeline.TSAfter(ctx, o.After.timestamp()))
		}
		return stamped(timeline.TS(ctx))
	case "next":
		return stamped(timeline.Next(ctx, o.Count))
	case "finalize":
		return nil, timeline.Finalize(ctx, o.TS.timestamp())
	case "read":
		selected, err := collections.Read(ctx, o.readOptions(all))
		return selectionOf(selected), err
	case "hold":
		return nil, collections.Hold(ctx, o.Name, o.TS.timestamp(),
			tideline.HoldOptions{TTL: o.TTLMS.duration(), MaxLag: o.MaxHoldLag, Epoch: o.Epoch})
	case "claim":
		return collections.Claim(ctx, o.Holds...)
	case "advance":
		options := tideline.AdvanceOptions{Through: o.Through, Epoch: o.Epoch}
		stale, err := all.Advance(ctx, options, o.reports(all)...)
		return frontiersOf(stale), err
	case "frontiers":
		frontiers, err := collections.Frontiers(ctx)
		return frontiersOf(frontiers), err
	case "open_write":
		w, err := collections.OpenWrite(ctx, tideline.WriteOptions[tideline.Any]{
			Count: o.Count, Timeline: timeline, Epoch: o.Epoch, Token: o.Token})
		return object{"ts": pairOf(w.TS), "state": w.State}, err
	case "finish":
		return nil, all.Finish(ctx, o.TS.timestamp(), o.Epoch)
	case "bind":
		return nil, all.Bind(ctx, o.From.timestamp(), o.To.timestamp(), o.Epoch)
	case "watch":
		options := tideline.WatchOptions{Progress: o.ProgressMS.duration()}
		for update, err := range collections.Watch(ctx, options) {
			if err != nil {
				return nil, err
			} else if update.Heartbeat {
				p.write(object{"id": o.ID, "heartbeat": true})
			} else {
				p.write(object{"id": o.ID, "update": frontiersOf(update.Frontiers)})
			}
		}
	}
	log.Fatalf("order %d has the unknown call %q", o.ID, o.Call)
	return nil, nil
}
