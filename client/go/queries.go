package fenceline

import (
	"cmp"
	"context"
	"iter"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Inspect says who holds a lock and who waits.
func (c *Client) Inspect(ctx context.Context, name string) (LockInfo, error) {
	if err := checkName(name); err != nil {
		return LockInfo{}, err
	}
	request := &pb.Operation_Inspect{Inspect: &pb.InspectRequest{Name: name}}
	answer, err := c.transport.do(ctx, c.query(name, &pb.Operation{Request: request}))
	return lockInfoOf(answer.GetInspect().GetLock()), err
}

// List yields the locks with this prefix that have a holder or a waiter, in the byte order of their names.
// An error is the last thing that it yields.
func (c *Client) List(ctx context.Context, prefix string) iter.Seq2[LockInfo, error] {
	return func(yield func(LockInfo, error) bool) {
		err := checkText("a prefix", prefix, maxNameBytes)
		for pageToken := ""; err == nil; {
			request := &pb.Operation_ListLocks{ListLocks: &pb.ListLocksRequest{Prefix: prefix, PageToken: pageToken}}
			var answer *pb.Answer
			answer, err = c.transport.do(ctx, c.query(prefix, &pb.Operation{Request: request}))
			for _, lock := range answer.GetListLocks().GetLocks() {
				if !yield(lockInfoOf(lock), nil) {
					return
				}
			}
			if pageToken = answer.GetListLocks().GetNextPageToken(); pageToken == "" && err == nil {
				return
			}
		}
		yield(LockInfo{}, err)
	}
}

// Watch yields what [Client.Inspect] would: now, and whenever the holders change. It may skip a brief state.
//
// After the first state, it keeps trying through any outage. It ends with an error, such as that of ctx,
// unless you leave the loop.
func (c *Client) Watch(ctx context.Context, name string) iter.Seq2[LockInfo, error] {
	return func(yield func(LockInfo, error) bool) {
		err := checkName(name)
		for version := ""; err == nil; {
			request := &pb.WatchRequest{Name: name, Version: version}
			watch := c.query(name, &pb.Operation{Request: &pb.Operation_Watch{Watch: request}})
			if watch.kind = watching; version != "" {
				request.WaitMs, watch.wait, watch.warns = toMillis(maxWait), Forever, true
			}
			var answer *pb.Answer
			answer, err = c.transport.do(ctx, watch)
			if state := answer.GetWatch(); err == nil && state.GetVersion() != version {
				if version = state.GetVersion(); !yield(lockInfoOf(state.GetLock()), nil) {
					return
				}
			} else if version != "" && c.outlasts(ctx, name, err) {
				err = nil
			}
		}
		yield(LockInfo{}, err)
	}
}

// outlasts says whether a watcher or a candidate should ask again after this error. If so, it warns and pauses.
func (c *Client) outlasts(ctx context.Context, name string, err error) bool {
	if !mayPass(err) || ctx.Err() != nil {
		return false
	}
	c.transport.warn(name, err)
	sleep(ctx, c.life, refusedPause)
	return true
}

// Revocation says which lease [Client.ForceRelease] ends, and how.
type Revocation struct {
	// FencingToken comes from [Client.Inspect]. It keeps a later holder from being revoked by mistake.
	FencingToken int64
	// Immediate ends the lease now. A holder that is alive then overlaps with the next until its renewal fails.
	Immediate bool
	// Reason is for the gateway's log.
	Reason string
}

// ForceRelease revokes somebody else's lease: it can no longer be renewed, and ends at its deadline.
// It returns false if no lease has that fencing token.
func (c *Client) ForceRelease(ctx context.Context, name string, r Revocation) (bool, error) {
	if r.FencingToken < 1 {
		return false, invalid("FencingToken is required")
	}
	if err := cmp.Or(checkName(name), checkText("Reason", r.Reason, maxRemarkBytes)); err != nil {
		return false, err
	}
	request := &pb.ForceReleaseRequest{Name: name, FencingToken: r.FencingToken, Immediate: r.Immediate, Reason: r.Reason}
	answer, err := c.transport.do(ctx, c.query(name, &pb.Operation{Request: &pb.Operation_ForceRelease{ForceRelease: request}}))
	return answer.GetForceRelease().GetReleased(), err
}

func (c *Client) query(name string, template *pb.Operation) *call {
	// Each attempt gives its copy an id.
	operation := func(time.Time) *pb.Operation { return &pb.Operation{Request: template.Request} }
	return &call{kind: ordinary, name: name, scope: c.life, retryTime: c.transport.retryTime, operation: operation}
}
