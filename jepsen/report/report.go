// Package report presents a finished run.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"os"
	"sort"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/history"
)

// Run is all that is known of one.
type Run struct {
	Settings string
	End      int64
	Verdicts []check.Verdict
	History  *history.Recorder // closed
}

// Passed says whether every check did.
func (r Run) Passed() bool {
	for _, verdict := range r.Verdicts {
		if verdict.Failure != nil {
			return false
		}
	}
	return len(r.Verdicts) > 0
}

// Duration is how long the run took.
func (r Run) Duration() time.Duration {
	return r.Elapsed(r.End)
}

// Elapsed is how far into the run a time is.
func (r Run) Elapsed(at int64) time.Duration {
	return time.Duration(at - r.History.Origin).Round(10 * time.Millisecond)
}

// FaultCount is how often one kind of fault happened.
type FaultCount struct {
	Name             string
	Tried, Confirmed int
}

// Faults counts them, by name.
func (r Run) Faults() []FaultCount {
	byName := map[string]FaultCount{}
	for _, event := range r.History.Events {
		count := byName[event.Fault]
		count.Name = event.Fault
		count.Tried++
		if event.Confirmed {
			count.Confirmed++
		}
		byName[event.Fault] = count
	}
	var counts []FaultCount
	for _, count := range byName {
		counts = append(counts, count)
	}
	sort.Slice(counts, func(i, j int) bool { return counts[i].Name < counts[j].Name })
	return counts
}

// Summarize writes the verdicts for a terminal.
func (r Run) Summarize(out io.Writer) {
	for _, verdict := range r.Verdicts {
		fmt.Fprintf(out, "%-12s %-32s %s\n", verdict.Word(), verdict.Name, verdict.Extent())
		if verdict.Failure != nil {
			fmt.Fprintf(out, "    %+q\n", verdict.Failure.Error())
		}
	}
	fmt.Fprint(out, "Faults confirmed/tried:")
	for _, fault := range r.Faults() {
		fmt.Fprintf(out, " %s %d/%d", fault.Name, fault.Confirmed, fault.Tried)
	}
	var total history.Tally
	for _, tally := range r.History.Tallies {
		total.Succeeded += tally.Succeeded
		total.Refused += tally.Refused
		total.Unknown += tally.Unknown
	}
	fmt.Fprintf(out, "\nIn %v: %d calls succeeded, %d were refused, %d have an unknown outcome.\n",
		r.Duration(), total.Succeeded, total.Refused, total.Unknown)
}

//go:embed report.html
var page string

// Write saves the report as one HTML file that needs no other.
func (r Run) Write(path string) error {
	var out bytes.Buffer
	if err := template.Must(template.New("report").Parse(page)).Execute(&out, r); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
