package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tideline/jepsen/check"
	"tideline/jepsen/client"
	"tideline/jepsen/cluster"
	"tideline/jepsen/history"
	"tideline/jepsen/nemesis"
	"tideline/jepsen/report"
	"tideline/jepsen/workload"
)

// How long the healed cluster has to complete every kind of operation.
const progressPatience = 2 * time.Minute

// run is one test, from an empty folder to the report. The first failure ends it.
func run(interrupt context.Context, o options, network cluster.Network) (err error) {
	if o.folder, err = claimFolder(o.folder); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(interrupt)
	defer cancel()
	verdicts := &check.Verdicts{OnFailure: cancel}
	config, err := configure(o, network)
	if err != nil {
		return err
	}
	config.Fail = func(err error) { verdicts.Add("nodes: no unexplained exit", 0, err) }
	recorder, err := history.NewRecorder(filepath.Join(o.folder, "history.jsonl.gz"))
	if err != nil {
		return err
	}
	settings := fmt.Sprintf("seed %d, %d nodes, network %s, rate %d", o.seed, o.nodes, o.network, o.rate)
	if o.lessees > 0 {
		settings += fmt.Sprintf(", %d with --leader-lease", o.lessees)
	}
	if o.sabotage != "" {
		settings += ", sabotage " + o.sabotage
	}
	fmt.Printf("Running for %v with %s, in %s\n", o.duration, settings, o.folder)
	nodes, err := cluster.Start(config)
	if err != nil {
		return err
	}
	exercise(ctx, o, nodes, recorder, verdicts)
	nodes.Stop()
	config.Fail(nil)
	if interrupt.Err() != nil {
		verdicts.Add("the run", 0, errors.New("it was interrupted"))
	}
	if err := recorder.Close(); err != nil {
		return err
	}
	result := report.Run{Settings: settings, End: history.Now(), Verdicts: verdicts.List(), History: recorder}
	result.Summarize(os.Stdout)
	if err := result.Write(filepath.Join(o.folder, "report.html")); err != nil {
		return err
	}
	if err := conclude(o, result); err != nil {
		return fmt.Errorf("%w; see %s", err, filepath.Join(o.folder, "report.html"))
	}
	if err := nodes.RemoveData(); err != nil {
		return err
	}
	return os.Remove(config.Tideline)
}

func exercise(ctx context.Context, o options, nodes *cluster.Cluster, recorder *history.Recorder,
	verdicts *check.Verdicts) {
	running := workload.Start(workload.Config{
		Cluster:    client.NewCluster(nodes.ID, nodes.Gateways()...),
		Advertised: nodes.Advertised, Grace: cluster.Grace, Rate: o.rate, Seed: o.seed,
		Puppets: o.puppets, Bank: o.bank, Folder: o.folder, Recorder: recorder, Verdicts: verdicts,
	}, o.workloads)
	defer running.Stop()
	defer func() { fmt.Println(running.DescribeSpread()) }()
	// A stage that another failure has cut short has no verdict.
	stage := func(name string, work func() error) {
		if ctx.Err() != nil {
			return
		}
		if err := work(); ctx.Err() == nil {
			verdicts.Add(name, 0, err)
		}
	}
	stage("faults: each took hold, and was withstood", func() error {
		return nemesis.Run(ctx, nodes, o.faults, time.Now().Add(o.duration), o.seed, recorder)
	})
	stage("progress after the faults", func() error { return running.AwaitProgress(ctx, progressPatience) })
	stage("spread: over gateways and leaders", running.CheckSpread)
}

func conclude(o options, result report.Run) error {
	if o.sabotage == "" {
		if !result.Passed() {
			return errors.New("the run failed")
		}
		fmt.Println("Passed.")
		return nil
	}
	for _, verdict := range result.Verdicts {
		if check.IsViolation(verdict.Failure) {
			fmt.Printf("Caught the loss of %s, as intended.\n", o.sabotage)
			return nil
		}
	}
	return fmt.Errorf("no check noticed the loss of %s (only a build with TIDELINE_TESTS can lose it)", o.sabotage)
}

func configure(o options, network cluster.Network) (config cluster.Config, err error) {
	config = cluster.Config{Size: o.nodes, Lessees: o.lessees, Folder: o.folder, Network: network, Sabotage: o.sabotage}
	for _, fault := range o.faults {
		switch fault.Needs {
		case nemesis.ClockShim:
			config.ClockShim, err = filepath.Abs(o.clockShim)
		case nemesis.DiskShim:
			config.DiskShim, err = filepath.Abs(o.diskShim)
		}
		if err != nil {
			return config, err
		}
	}
	// Nodes restart from a copy, so that a build during the run cannot change them.
	program, err := os.ReadFile(o.tideline)
	if err != nil {
		return config, err
	}
	config.Tideline = filepath.Join(o.folder, "tideline")
	return config, os.WriteFile(config.Tideline, program, 0o755)
}
