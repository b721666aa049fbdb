//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/reconcile/reconcile/internal/testcluster"
)

const (
	ours    = "reconcile"
	kubectl = "kubectl"
	flux    = "Flux"
)

// The steps of a trial.
const (
	firstApply     = "first apply"
	nothingChanged = "nothing changed"
	oneChanged     = "one changed"
)

// A workload is a fleet of some objects, or a bundle.
type workload struct {
	objects int
	bundle  string
	latency time.Duration
	peers   bool
}

func (w workload) name() string {
	name := fmt.Sprint(w.objects, " objects")
	if w.bundle != "" {
		name = filepath.Base(w.bundle)
	}
	if w.latency > 0 {
		name += fmt.Sprintf(" +%d ms", w.latency.Milliseconds())
	}
	return name
}

// A sample is the cost of one run of a tool.
type sample struct {
	wall             time.Duration
	requests, writes int
	peakKiB          int64
}

// A row holds every tool's samples of one step.
type row struct {
	work    string
	samples map[string][]sample
}

// compare has the tools take turns, so that a slow spell of the machine does not fall on one alone.
func (w workload) compare(ctx context.Context, rounds int) (rows []row, err error) {
	tools, steps := []string{ours}, []string{firstApply, nothingChanged, oneChanged}
	if w.peers {
		tools = append(tools, kubectl, flux)
	}
	if w.bundle != "" {
		steps = []string{nothingChanged}
	}
	for _, step := range steps {
		rows = append(rows, row{w.name() + ", " + step, map[string][]sample{}})
	}
	for round := range rounds {
		for _, tool := range tools {
			log.Printf("%s, round %d of %d: %s", w.name(), round+1, rounds, tool)
			samples, err := w.trial(ctx, tool, steps)
			if err != nil {
				return nil, err
			}
			for i, s := range samples {
				rows[i].samples[tool] = append(rows[i].samples[tool], s)
			}
		}
	}
	return rows, nil
}

// trial takes one tool through the steps on a fresh control plane.
func (w workload) trial(ctx context.Context, tool string, steps []string) (samples []sample, err error) {
	r, err := newRig(ctx, w.objects, w.latency)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if w.bundle != "" {
		r.folder = w.bundle
		// kubectl needs a second run for what lives in the bundle's own Namespace and CRDs.
		_, _ = r.measure(ctx, tool)
		if _, err := r.measure(ctx, tool); err != nil {
			return nil, err
		}
	}
	for _, step := range steps {
		if step == oneChanged {
			err = r.save(r.tenants/2, "debug")
		}
		var s sample
		if err == nil {
			s, err = r.measure(ctx, tool)
		}
		if err == nil && step == oneChanged {
			err = r.checkLevel(ctx, r.tenants/2, "debug")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", step, err)
		}
		samples = append(samples, s)
	}
	return samples, nil
}

func (r *rig) command(ctx context.Context, tool string, more ...string) *exec.Cmd {
	bin := filepath.Join(testcluster.Root(), "bin")
	line := map[string][]string{
		ours:    {filepath.Join(bin, "reconcile"), "--name", "bench", "--prune", "--dir", r.folder},
		kubectl: {filepath.Join(r.cluster.Bin, "kubectl"), "apply", "--server-side", "--force-conflicts", "--recursive", "-f", r.folder},
		flux:    {filepath.Join(bin, "flux-ssa"), r.folder},
	}[tool]
	cmd := exec.CommandContext(ctx, line[0], append(line[1:], more...)...)
	cmd.Env, cmd.SysProcAttr = []string{"KUBECONFIG=" + r.kubeconfig, "HOME=" + r.home}, testcluster.DieWithParent()
	return cmd
}

func (r *rig) measure(ctx context.Context, tool string) (sample, error) {
	// The server is still busy for a moment after it has started, or taken writes.
	time.Sleep(2 * time.Second)
	if _, err := r.audit.take(); err != nil {
		return sample{}, err
	}
	cmd, began := r.command(ctx, tool), time.Now()
	output, err := cmd.CombinedOutput()
	wall := time.Since(began)
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", tool, err, output[max(0, len(output)-2000):])
	}
	requests, err := r.audit.take()
	return sample{wall, len(requests), countWrites(requests), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}, err
}
