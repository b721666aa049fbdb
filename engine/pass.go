package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcile/reconcile/engine/internal/cluster"
	"github.com/reconcile/reconcile/engine/internal/inventory"
	"github.com/reconcile/reconcile/engine/internal/rules"
	"github.com/reconcile/reconcile/internal/marks"
)

// A pass takes some targets of a set to their manifests. One run, a preview, and each turn of the
// watch loop are all passes.
type pass struct {
	*Engine
	want      *desired
	catalog   *cluster.Catalog
	inventory *inventory.Inventory
	memory    *memory
	deadline  time.Time // of retrying and waiting

	tasks    []*task
	byID     map[inventory.ID]*task
	listings map[schema.GroupVersionKind]*listing
	orphans  []*orphan
	setSize  int // before this pass

	deleting   bool // the whole set is to go
	watching   bool
	pruneLater bool // the input may be half written

	slots       chan struct{}
	unnamed     func() (*inventory.Inventory, error)
	restamped   atomic.Int64 // what the refreshed stamps would save the next pass, in requests
	approximate atomic.Bool
	errors      []string

	progressMu sync.Mutex
	done       int
}

// run is the flow of a pass: observe, plan and write, prune, wait, report.
func (p *pass) run(ctx context.Context) (*Report, error) {
	stopObserving := p.observe(ctx)
	defer stopObserving()
	if err := p.openInventory(ctx); err != nil {
		return nil, err
	}
	if p.inventory.Paused() {
		return p.reportPaused(), nil
	}
	p.findOrphans()
	if err := p.enrol(ctx); err != nil {
		return p.abandon(err)
	}
	p.converge(ctx, p.tasks)
	p.prune(ctx)
	p.saveInventory(ctx)
	if p.options.Wait && !p.options.DryRun {
		p.wait(ctx)
		p.saveInventory(ctx)
	}
	return p.report(ctx), nil
}

func (e *Engine) newPass(want *desired, targets []*target, members *inventory.Inventory, memory *memory, deadline time.Time) *pass {
	p := &pass{
		Engine: e, want: want, catalog: want.catalog, inventory: members, memory: memory, deadline: deadline,
		byID: make(map[inventory.ID]*task, len(targets)), slots: make(chan struct{}, e.options.Concurrency),
	}
	for _, target := range targets {
		p.addTask(target)
	}
	return p
}

func (p *pass) addTask(target *target) {
	t := &task{target: target, pending: true}
	p.tasks, p.byID[t.id] = append(p.tasks, t), t
}

func (p *pass) openInventory(ctx context.Context) error {
	if err := cluster.Persist(ctx, p.deadline, func() error { return p.inventory.Load(ctx) }); err != nil {
		return err
	}
	if p.deleting {
		return p.checkDeletion()
	}
	p.unnamed = sync.OnceValues(func() (*inventory.Inventory, error) {
		unnamed := inventory.New(p.client, inventory.Set{Namespace: p.want.set.Namespace, Name: marks.DefaultSet})
		return unnamed, cluster.Persist(ctx, p.deadline, func() error { return unnamed.Load(ctx) })
	})
	return nil
}

func (p *pass) checkDeletion() error {
	set := p.want.set
	if !p.inventory.Exists() {
		return fmt.Errorf("there is no set %s in the namespace %s: it has no ConfigMap %s", set.Name, set.Namespace, set.Ref().Name)
	}
	// An input serves only to name the set. Whoever gives a part of the set has kubectl delete -f in mind.
	partial := slices.ContainsFunc(p.inventory.IDs(), func(id inventory.ID) bool { return p.want.byID[id] == nil })
	if partial && len(p.want.objects) > 0 && len(p.want.configs) == 0 {
		return fmt.Errorf("delete removes the whole set %s, which holds more than this input; if that is meant, give no input, "+
			"and if not, drop the objects from the manifests and pass --prune", set.Name)
	}
	return nil
}

// enrol records every target in the inventory before its first write, so that a pass that is cut
// short leaks nothing.
func (p *pass) enrol(ctx context.Context) error {
	for _, t := range p.tasks {
		if !t.addressable {
			continue
		}
		inherited, err := p.inherit(t.target)
		if err != nil {
			return err
		}
		p.inventory.Update(t.id, func(entry *inventory.Entry) {
			*entry = cmp.Or(*entry, inherited)
			entry.Prune = t.settings[rules.Prune].Text
			entry.Patched = t.patches() && (entry.Patched || t.settings.Is(rules.Create, rules.Never))
		})
	}
	if home := p.byID[namespaceID(p.want.set.Namespace)]; home != nil && !p.inventory.Exists() {
		p.converge(ctx, []*task{home})
	}
	err := p.save(ctx, p.inventory.Save)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; create it, add it to the manifests, or pass --inventory-namespace", err)
	}
	return err
}

// inherit returns what unnamed runs knew of a target that is new to a named set, if that matters:
// naming a set must not bring back what was created once and deleted.
func (p *pass) inherit(t *target) (inventory.Entry, error) {
	remembers := t.settings.Is(rules.Create, rules.Once) || t.settings.Is(rules.Create, rules.OnChange)
	if !remembers || !p.want.set.Named() || p.inventory.Has(t.id) {
		return inventory.Entry{}, nil
	}
	unnamed, err := p.unnamed()
	if err != nil && !apierrors.IsForbidden(err) {
		return inventory.Entry{}, err
	}
	entry := unnamed.Get(t.id)
	entry.Stamps = inventory.Stamps{}
	return entry, nil
}

// abandon ends a pass that cannot record its members. Only their Namespace can have been written.
func (p *pass) abandon(cause error) (*Report, error) {
	home := p.byID[namespaceID(p.want.set.Namespace)]
	switch {
	case home != nil && home.result.Outcome == Failed:
		return nil, errors.Join(fmt.Errorf("%s: %s", home.result.Object(), home.result.Reason), cause)
	case home == nil || !home.result.writes:
		return nil, cause
	}
	p.errors = append(p.errors, cause.Error())
	p.settleRest(Waiting, "the inventory could not be written")
	return p.report(context.Background()), nil
}

// save writes the inventory, even if ctx has ended: what was done must be on record.
func (p *pass) save(ctx context.Context, write func(context.Context) error) error {
	if p.options.DryRun {
		return nil
	}
	return cluster.Persist(ctx, p.deadline, func() error { return write(context.WithoutCancel(ctx)) })
}

// worthAWrite is how many requests refreshed stamps must save before they alone are written.
const worthAWrite = 20

func (p *pass) saveInventory(ctx context.Context) {
	// Unnamed runs of different folders share one inventory, so a status would mean nothing there.
	if (p.want.set.Named() || p.watching) && len(p.options.Only) == 0 && !p.deleting {
		p.inventory.SetStatus(inventory.Status{Digest: p.want.digest(), Result: p.verdict()})
	}
	write := p.inventory.Save
	switch {
	case p.deleting && len(p.inventory.IDs()) == 0:
		write = p.inventory.DeleteIfEmpty
	case p.restamped.Load() >= worthAWrite && !p.watching:
		write = p.inventory.SaveStamps
	}
	if err := p.save(ctx, write); err != nil && !slices.Contains(p.errors, err.Error()) {
		p.errors = append(p.errors, err.Error())
	}
}

// verdict sums the pass up in words that stay the same for as long as the state of the set does.
func (p *pass) verdict() string {
	if failed, waiting := p.count(Failed), p.count(Waiting); failed+waiting > 0 {
		return fmt.Sprintf("%d failed, %d waiting", failed, waiting)
	}
	return cmp.Or(append(slices.Clip(p.errors), "ok")...)
}

func (p *pass) count(outcome Outcome) (n int) {
	for _, t := range p.tasks {
		if t.result.Outcome == outcome {
			n++
		}
	}
	return n
}

// settleRest gives an outcome to the tasks that were never tried.
func (p *pass) settleRest(outcome Outcome, reason string) {
	for _, t := range p.tasks {
		if t.result.Outcome == "" {
			t.result = t.outcome(outcome, reason)
		}
	}
}

func (p *pass) reportPaused() *Report {
	reason := fmt.Sprintf("the set is paused; to resume, remove %s from ConfigMap %s/%s", marks.Paused, p.want.set.Namespace, p.want.set.Ref().Name)
	if p.deleting {
		p.errors = append(p.errors, reason)
	}
	p.settleRest(Skipped, reason)
	return p.report(context.Background())
}

func (p *pass) report(ctx context.Context) *Report {
	report := &Report{
		Set: p.want.set.Name, Summary: map[Outcome]int{}, Objects: make([]Result, 0, len(p.tasks)),
		DryRun: p.options.DryRun, Warnings: p.warnings(), Errors: p.errors,
	}
	if ctx.Err() != nil {
		report.Errors = append(report.Errors, "the pass was interrupted")
		p.settleRest(Waiting, "the pass was interrupted")
	}
	for _, t := range p.tasks {
		t.result.uid = t.seen.uid
		report.add(t.result)
	}
	for _, o := range p.orphans {
		if o.result.Outcome != "" {
			report.add(o.result)
		}
	}
	return report
}

// warnings gives each of the server's warnings once, with the first object that drew it.
func (p *pass) warnings() (warnings []string) {
	var texts []string
	drawnBy := map[string][]*task{}
	for _, t := range p.tasks {
		for _, text := range t.warnings {
			if drawnBy[text] = append(drawnBy[text], t); len(drawnBy[text]) == 1 {
				texts = append(texts, text)
			}
		}
	}
	for _, text := range texts {
		first, more := drawnBy[text][0], ""
		if others := len(drawnBy[text]) - 1; others > 0 {
			more = fmt.Sprintf(" and %d more", others)
		}
		warnings = append(warnings, fmt.Sprintf("%s: %s%s: %s", first.Source, first.outcome("", "").Object(), more, text))
	}
	if p.want.partial != nil {
		warnings = append(warnings, p.want.partial.Error()+"; nothing is pruned")
	}
	if p.approximate.Load() {
		warnings = append(warnings, "this preview is approximate: the server could not rehearse every write, "+
			"which takes the right to make it, so some objects were compared locally")
	}
	return warnings
}
