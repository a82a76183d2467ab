package fenceline

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Acquire waits for the lock, in the order of arrival. If the [Wait] ends first, the error is [ErrBusy].
//
// ctx ends only the wait. The lease is renewed until you release it, so always do.
func (c *Client) Acquire(ctx context.Context, name string, options ...Option) (*Lease, error) {
	s, err := settingsOf(usualWait(ctx), options, name)
	if err != nil {
		return nil, err
	}
	return c.request(ctx, name, s).await(ctx)
}

// TryAcquire is [Client.Acquire] with a [Wait] of zero: it returns [ErrBusy] at once if the lock is taken.
func (c *Client) TryAcquire(ctx context.Context, name string, options ...Option) (*Lease, error) {
	return c.Acquire(ctx, name, append([]Option{Wait(0)}, options...)...)
}

// request is one acquisition. All its attempts have one lease token, so they make one place and one lease.
type request struct {
	settings
	client           *Client
	name, leaseToken string
	calledAt         time.Time
	call             call
	notSent          error

	lease  atomic.Pointer[Lease]
	isOver atomic.Bool
}

// request sends the Acquire. The caller must call await.
func (c *Client) request(ctx context.Context, name string, s settings) *request {
	r := &request{settings: s, client: c, name: name, leaseToken: rand.Text(), calledAt: now()}
	r.call = call{
		kind: acquiring, name: name, scope: c.life, wait: s.wait, retryTime: c.transport.retryTime,
		operation: r.operation, check: r.check, late: r.late, warns: s.isCandidate,
	}
	if r.notSent = r.call.stopped(ctx); r.notSent == nil {
		c.transport.enter()
		c.transport.start(&r.call)
	}
	return r
}

func (r *request) await(ctx context.Context) (*Lease, error) {
	if r.notSent != nil {
		return nil, r.notSent
	}
	defer r.client.transport.leave()
	answer, err := r.call.finish(ctx)
	if err == nil {
		grant, sentAt := answer.GetAcquire(), r.call.latest.sentAt
		lease := newLease(ctx, r, grant.FencingToken, sentAt.Add(fromMillis(grant.WaitedMs)), r.safeUntil(grant, sentAt))
		// Close may have missed a lease that is this new.
		if r.client.life.Err() == nil {
			r.lease.Store(lease)
			r.isOver.Store(true)
			return lease, nil
		}
		lease.mu.Lock()
		lease.stop(ErrClosed)
		lease.mu.Unlock()
		err = ErrClosed
	}
	r.isOver.Store(true)
	if answer != nil || r.call.isInDoubt {
		r.releaseInBackground(release{calledAt: now()})
	}
	return nil, err
}

func (r *request) operation(sentAt time.Time) *pb.Operation {
	wait := min(r.wait-sentAt.Sub(r.calledAt), maxWait)
	if r.neverQueues {
		wait = 0
	}
	return &pb.Operation{Request: &pb.Operation_Acquire{Acquire: &pb.AcquireRequest{
		Name: r.name, LeaseToken: r.leaseToken, TtlMs: toMillis(r.ttl), WaitMs: toMillis(wait), Owner: r.owner,
		Mode: r.mode, MaxHolders: r.maxHolders, MaxWaiters: r.maxWaiters, LongLived: r.isLongLived,
	}}}
}

func (r *request) safeUntil(grant *pb.AcquireResponse, sentAt time.Time) time.Time {
	return lastSafeMoment(sentAt, fromMillis(grant.GetWaitedMs())+fromMillis(grant.GetTtlMs()), r.ttl)
}

// check asks again if too little time is left. That renews the lease, or queues if it has run out.
func (r *request) check(answer *pb.Answer, sentAt time.Time) error {
	if r.safeUntil(answer.GetAcquire(), sentAt).Sub(now()) < r.ttl/3 {
		return unavailable(fmt.Sprintf("the grant arrived with too little left of its %v", r.ttl))
	}
	return nil
}

// late gives back what a delayed attempt took after the caller had finished with the lock.
// Until then, the caller's own release ends that grant too.
func (r *request) late(answer *pb.Answer, _ time.Time) {
	grant := answer.GetAcquire()
	if grant == nil || !r.isOver.Load() {
		return
	}
	if lease := r.lease.Load(); lease == nil || (lease.isReleased.Load() && grant.FencingToken != lease.fencingToken) {
		r.releaseInBackground(release{fencingToken: grant.FencingToken, calledAt: now()})
	}
}
