package report

import (
	"fmt"
	"math"
	"sort"
	"strings"
	"time"

	"tideline/jepsen/history"
)

// In pixels, as report.html has them too.
const (
	plotWidth    = 960
	panelHeight  = 100 // five decades
	panelPitch   = 136
	faultPitch   = 16
	columnsMax   = 480
	leastLatency = 100 * time.Microsecond
)

// Chart has a row for each kind of fault above a panel for each workload, on one time axis.
type Chart struct {
	Height int
	Times  []Label
	Rows   []Label
	Bands  []Band
	Panels []Panel
}

// Label is text at a position along one axis.
type Label struct {
	At   float64
	Text string
}

// Band is a fault.
type Band struct {
	X, Y, Width  float64
	Class, Title string
}

// Panel is one workload's latency. Its last three fields are SVG paths.
type Panel struct {
	Y                      int
	Name                   string
	Mean, Slowest, Unknown string
}

// Chart lays the run out.
func (r Run) Chart() Chart {
	var chart Chart
	rows := map[string]float64{}
	for i, fault := range r.Faults() {
		rows[fault.Name] = float64(i * faultPitch)
		chart.Rows = append(chart.Rows, Label{rows[fault.Name], fault.Name})
	}
	for _, event := range r.History.Events {
		start, end := r.x(r.Elapsed(event.Start)), r.x(r.Elapsed(event.End))
		class, _, _ := strings.Cut(event.Fault, "-")
		chart.Bands = append(chart.Bands,
			Band{start, rows[event.Fault], end - start, class, event.Fault + " " + event.Detail})
	}
	var names []string
	for name := range r.History.Tallies {
		names = append(names, name)
	}
	sort.Strings(names)
	chart.Height = len(rows)*faultPitch + panelPitch - panelHeight
	for _, name := range names {
		chart.Panels = append(chart.Panels, r.panel(name, chart.Height))
		chart.Height += panelPitch
	}
	step := time.Second
	for i := 0; r.Duration()/step > 12; i++ {
		step *= []time.Duration{5, 2, 3, 2}[i%4]
	}
	for at := time.Duration(0); at <= r.Duration(); at += step {
		chart.Times = append(chart.Times, Label{r.x(at), at.String()})
	}
	return chart
}

func (r Run) x(elapsed time.Duration) float64 {
	return math.Round(10*plotWidth*float64(elapsed)/float64(r.Duration())) / 10
}

func y(latency time.Duration) float64 {
	decades := math.Log10(float64(latency) / float64(leastLatency))
	return panelHeight * (1 - math.Max(0, math.Min(decades/5, 1)))
}

func (r Run) panel(name string, top int) Panel {
	panel := Panel{Y: top, Name: name}
	buckets := r.History.Tallies[name].Buckets
	perColumn := 1 + len(buckets)/columnsMax
	for first := 0; first < len(buckets); first += perColumn {
		var column history.Bucket
		for i := first; i < first+perColumn && i < len(buckets); i++ {
			column.Merge(buckets[i])
		}
		x := r.x(time.Duration(2*first+perColumn) * history.BucketWidth / 2)
		if column.Answered > 0 {
			panel.Mean += fmt.Sprintf("M%.1f %.1fh0", x, y(column.Total/time.Duration(column.Answered)))
			panel.Slowest += fmt.Sprintf("M%.1f %.1fh0", x, y(column.Slowest))
		}
		if column.Interrupted > 0 {
			panel.Unknown += fmt.Sprintf("M%.1f 0v6", x)
		}
	}
	return panel
}
