package engine

import (
	"context"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/reconcile/reconcile/engine/internal/inventory"
)

// The timing of Kubernetes' own controllers.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// campaign leads whenever it holds the set's Lease, and stands by in between.
func (w *Watcher) campaign(ctx context.Context) {
	set, log := w.feed.current.Load().set, w.options.Logger
	client := coordinationclient.NewForConfigOrDie(w.engine.client.Config) // it has already made clients
	host, _ := os.Hostname()                                               // the UUID alone is unique
	lock := &leaseLock{Watcher: w, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Ref().Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}
	for ctx.Err() == nil {
		log.Info("standing by for the Lease", "lease", lock.Describe())
		// The Lease outlives ctx until the last write is finished, and is then released.
		electing, resign := context.WithCancel(context.WithoutCancel(ctx))
		elected, ended := make(chan context.Context, 1), make(chan struct{})
		go func() {
			defer close(ended)
			leaderelection.RunOrDie(electing, leaderelection.LeaderElectionConfig{
				Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
				Callbacks: leaderelection.LeaderCallbacks{
					OnStartedLeading: func(held context.Context) { elected <- held },
					OnStoppedLeading: func() {},
					OnNewLeader: func(leader string) {
						if leader != lock.Identity() {
							w.started.Store(true)
						}
					},
				},
			})
		}()
		select {
		case <-ctx.Done():
		case held := <-elected:
			log.Info("leading", "lease", lock.Describe())
			term, end := context.WithCancel(ctx)
			stop := context.AfterFunc(held, end)
			w.lead(term)
			stop()
			end()
		}
		resign()
		<-ended
	}
}

// leaseLock says why a Lease cannot be had, which client-go only logs.
type leaseLock struct {
	*resourcelock.LeaseLock
	*Watcher
	notice notice
}

func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if !apierrors.IsNotFound(err) {
		l.tell(ctx, err)
	}
	return record, raw, err
}

func (l *leaseLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.LeaseLock.Create(ctx, record)
	if apierrors.IsNotFound(err) && l.createNamespace(ctx) {
		err = l.LeaseLock.Create(ctx, record)
	}
	if !apierrors.IsAlreadyExists(err) {
		l.tell(ctx, err)
	}
	return err
}

func (l *leaseLock) tell(ctx context.Context, err error) {
	if ctx.Err() == nil {
		l.notice.tell(l.options.Logger, "the Lease cannot be used", "the Lease can be used again", err)
	}
}

// createNamespace creates the Lease's Namespace if it is among the manifests, which no leader can.
func (l *leaseLock) createNamespace(ctx context.Context) bool {
	catalog, err := l.engine.discover(ctx, time.Now())
	if err != nil {
		return false
	}
	want, targets, err := l.feed.current.Load().narrow(catalog, []string{"Namespace/" + l.LeaseMeta.Namespace})
	if err != nil {
		return false
	}
	p := l.engine.newPass(want, targets, inventory.New(l.engine.client, want.set), newMemory(), time.Now())
	p.converge(ctx, p.tasks)
	return p.count(Created) > 0
}
