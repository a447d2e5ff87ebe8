package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tideline/jepsen/nemesis"
	"tideline/jepsen/workload"
)

type options struct {
	duration  time.Duration
	seed      int64
	nodes     int
	lessees   int
	rate      int
	workloads []workload.Workload
	faults    []nemesis.Fault
	network   string
	folder    string
	sabotage  string

	tideline, puppets, bank, diskShim, clockShim string
}

func parseOptions() (options, error) {
	var o options
	workloadName := func(w workload.Workload) string { return w.Name }
	faultName := func(f nemesis.Fault) string { return f.Name }
	flag.DurationVar(&o.duration, "time", time.Minute, "how long the faults go on; each happens at least once")
	flag.Int64Var(&o.seed, "seed", time.Now().UnixMicro()%1e9, "picks the faults and the calls; the default is random")
	flag.IntVar(&o.nodes, "nodes", 3, "3 or 5")
	flag.IntVar(&o.lessees, "leader-lease", 0, "how many of the nodes run with --leader-lease")
	flag.IntVar(&o.rate, "rate", 100, "operations a second in each workload, from 20 to 100000")
	workloads := flag.String("workloads", "all", "a list of "+names(workload.All, workloadName)+
		"; library stands for several")
	faults := flag.String("faults", "all", "none, or a list of "+names(nemesis.Faults, faultName)+
		"; partition, clock, disk, member, handover, stranger and copy each stand for several")
	flag.StringVar(&o.network, "network", "proxy", "proxy, or netns, which needs root")
	flag.StringVar(&o.folder, "out", "", "a new or empty folder for the results (default: a temporary one)")
	flag.StringVar(&o.sabotage, "sabotage", "",
		"remove this safety mechanism from a test build, and succeed only if a check notices")
	flag.StringVar(&o.tideline, "tideline", "", "the program to test")
	flag.StringVar(&o.puppets, "puppets", "", "the folder of the client libraries' puppets")
	flag.StringVar(&o.bank, "bank", "", "examples/bank, built")
	flag.StringVar(&o.diskShim, "disk-shim", "", "tests/shim/disk_faults.c, built")
	flag.StringVar(&o.clockShim, "clock-shim", "", "tests/preload/clock_offset.c, built")
	flag.Parse()

	var err error
	if o.workloads, err = choose("workloads", *workloads, workload.All, workloadName); err != nil {
		return o, err
	}
	if *faults != "none" {
		if o.faults, err = choose("faults", *faults, nemesis.Faults, faultName); err != nil {
			return o, err
		}
	}
	return o, o.validate()
}

func (o options) validate() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag; see --help", flag.Arg(0))
	case o.duration <= 0:
		return errors.New("--time must be above 0, such as 30s or 20m")
	case o.nodes != 3 && o.nodes != 5:
		return errors.New("--nodes must be 3 or 5")
	case o.lessees < 0 || o.lessees > o.nodes:
		return fmt.Errorf("--leader-lease must be from 0 to %d, the number of nodes", o.nodes)
	case o.rate < 20 || o.rate > 100_000:
		return errors.New("--rate must be from 20 to 100000")
	case o.network != "proxy" && o.network != "netns":
		return errors.New("--network must be proxy or netns")
	case o.tideline == "" || o.puppets == "" || o.diskShim == "" || o.clockShim == "":
		return errors.New("give --tideline, --puppets, --disk-shim and --clock-shim, or run scripts/jepsen, which does")
	}
	for _, w := range o.workloads {
		if w.Name == "bank" && o.bank == "" {
			return errors.New("the workload bank needs --bank, which scripts/jepsen gives")
		}
	}
	return nil
}

func names[T any](all []T, name func(T) string) string {
	var list []string
	for _, item := range all {
		list = append(list, name(item))
	}
	return strings.Join(list, ", ")
}

// choose picks the items that a list names, by their whole name or the part before a dash.
func choose[T any](flagName, list string, all []T, name func(T) string) ([]T, error) {
	wanted := map[string]bool{}
	for _, word := range strings.Split(list, ",") {
		known := false
		for _, item := range all {
			if word == "all" || strings.HasPrefix(name(item)+"-", word+"-") {
				wanted[name(item)], known = true, true
			}
		}
		if !known {
			return nil, fmt.Errorf("--%s has no %q; choose from %s", flagName, word, names(all, name))
		}
	}
	var chosen []T
	for _, item := range all {
		if wanted[name(item)] {
			chosen = append(chosen, item)
		}
	}
	return chosen, nil
}

// claimFolder returns the absolute path of a folder that no other run uses.
func claimFolder(folder string) (string, error) {
	if folder == "" {
		return os.MkdirTemp("", "tideline-jepsen-")
	}
	if entries, _ := os.ReadDir(folder); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty; give --out a new folder", folder)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(folder)
}
