package main

import (
	"time"

	"tideline"
)

type timestamp = tideline.Timestamp[tideline.Any]

// A pair is a timestamp in JSON. It is all zero if it is absent or null.
type pair [2]int64

type millis int64

type order struct {
	ID        int64
	Call      string
	TimeoutMS millis `json:"timeout_ms"`

	Addresses, Application, User, Password, Cluster string
	LeaseMS                                         millis `json:"lease_ms"`
	TLSCA                                           string `json:"tls_ca"`

	Timeline, Name, Token, Domain, Statement string
	Collections, Holds                       []string
	Count, Hold, Order                       int64
	Epoch                                    uint64
	Wait, Through                            bool
	TS, After, From, To                      pair
	AsOf                                     pair   `json:"as_of"`
	AtLeast                                  pair   `json:"at_least"`
	TTLMS                                    millis `json:"ttl_ms"`
	ProgressMS                               millis `json:"progress_ms"`
	MaxHoldLag                               int64  `json:"max_hold_lag"`
	Uppers                                   []struct {
		Collection string
		TS, From   *pair
	}
}

func (m millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

func (p pair) timestamp() timestamp { return tideline.NewTimestamp(uint32(p[0]), p[1]) }

func (o order) config() tideline.Config {
	return tideline.Config{
		Addresses:   o.Addresses,
		Application: o.Application,
		Lease:       o.LeaseMS.duration(),
		Timeout:     o.TimeoutMS.duration(),
		User:        o.User,
		Password:    tideline.Secret(o.Password),
		TLSCA:       o.TLSCA,
		Cluster:     o.Cluster,
	}
}

func (o order) readOptions(all *tideline.Domain[tideline.Any]) tideline.ReadOptions[tideline.Any] {
	return tideline.ReadOptions[tideline.Any]{
		Timeline: all.Timeline(o.Timeline),
		After:    o.After.timestamp(),
		AsOf:     o.AsOf.timestamp(),
		AtLeast:  o.AtLeast.timestamp(),
		NoWait:   !o.Wait,
		Timeout:  o.TimeoutMS.duration(),
	}
}

func (o order) reports(all *tideline.Domain[tideline.Any]) []tideline.Report[tideline.Any] {
	var reports []tideline.Report[tideline.Any]
	for _, upper := range o.Uppers {
		collection := all.Collections(upper.Collection)
		report := collection.Closed()
		if upper.TS != nil {
			report = collection.To(upper.TS.timestamp())
		}
		if upper.From != nil {
			report = report.From(upper.From.timestamp())
		}
		reports = append(reports, report)
	}
	return reports
}

func pairOf(t timestamp) *pair {
	if t.IsZero() {
		return nil
	}
	return &pair{int64(t.DomainID()), t.Ticks()}
}

func selectionOf(s tideline.Selection[tideline.Any]) object {
	return object{"ts": pairOf(s.TS), "ready": s.Ready}
}

func frontiersOf(frontiers []tideline.Frontier[tideline.Any]) []object {
	shown := []object{}
	for _, f := range frontiers {
		shown = append(shown, object{
			"name": f.Name, "since": pairOf(f.Since), "upper": pairOf(f.Upper),
			"dropped": f.Dropped,
		})
	}
	return shown
}

// listed gives what JSON writes as an array, and never as null.
func listed[T any](items []T) []T { return append([]T{}, items...) }
