package fencelinetest

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Fencing tokens are as large as real ones, and above those of earlier runs, which a test database may remember.
var (
	firstFencingToken = time.Now().UnixMicro()
	grants            atomic.Int64
)

type lease struct {
	*pb.AcquireRequest
	fencingToken         int64
	since, deadline      time.Time
	isEnding, isReleased bool
}

// lock is one name's holders, queue and watchers, under the gateway's rules.
type lock struct {
	name            string
	leases          []*lease
	queue, watchers []*wait
	timer           *time.Timer
	now             time.Time // Of the latest settle.
}

func (l *lock) acquire(w *wait) {
	request := w.GetAcquire()
	isFull := request.MaxWaiters > 0 && len(l.queue) >= int(request.MaxWaiters)
	switch own := l.leaseOf(request.LeaseToken); {
	case own != nil && own.isEnding:
		w.reply(failure(codes.FailedPrecondition, "the lease is ending"))
	case own != nil || (len(l.queue) == 0 && l.admits(request)):
		l.grant(w, own)
	case request.WaitMs == 0 || isFull:
		l.refuse(w)
	default:
		l.queue = append(l.queue, w.park(l))
	}
}

func (l *lock) renew(request *pb.RenewRequest) *pb.Answer {
	own := l.leaseOf(request.LeaseToken)
	if own == nil || own.isEnding {
		return failure(codes.NotFound, "the lease has ended or was revoked")
	}
	own.deadline = l.now.Add(millis(request.TtlMs))
	return &pb.Answer{Response: &pb.Answer_Renew{Renew: &pb.RenewResponse{FencingToken: own.fencingToken, TtlMs: request.TtlMs}}}
}

func (l *lock) release(request *pb.ReleaseRequest) *pb.Answer {
	own := l.leaseOf(request.LeaseToken)
	isHeld := own != nil && !own.isReleased && (request.FencingToken == 0 || request.FencingToken == own.fencingToken)
	if isHeld {
		// A cooldown doesn't extend a revoked lease.
		if deadline := l.now.Add(millis(request.CooldownMs)); !own.isEnding || deadline.Before(own.deadline) {
			own.deadline = deadline
		}
		own.isEnding, own.isReleased = true, true
	}
	return &pb.Answer{Response: &pb.Answer_Release{Release: &pb.ReleaseResponse{Released: isHeld}}}
}

func (l *lock) revoke(request *pb.ForceReleaseRequest) *pb.Answer {
	i := slices.IndexFunc(l.leases, func(each *lease) bool { return each.fencingToken == request.FencingToken })
	if i >= 0 {
		if l.leases[i].isEnding = true; request.Immediate {
			l.leases[i].deadline = l.now
		}
	}
	return &pb.Answer{Response: &pb.Answer_ForceRelease{ForceRelease: &pb.ForceReleaseResponse{Released: i >= 0}}}
}

func (l *lock) cancel(s *stream, id uint32) {
	cancel := func(w *wait) bool {
		if w.stream != s || w.Id != id {
			return false
		}
		w.reply(failure(codes.Canceled, "the call was cancelled"))
		return true
	}
	l.queue, l.watchers = slices.DeleteFunc(l.queue, cancel), slices.DeleteFunc(l.watchers, cancel)
}

// settle ends what is overdue, serves the queue, tells the watchers, and sets the timer.
func (l *lock) settle() {
	l.now = time.Now()
	l.leases = slices.DeleteFunc(l.leases, func(each *lease) bool { return !each.deadline.After(l.now) })
	waiting := l.queue
	l.queue = nil
	for _, w := range waiting {
		if len(l.queue) == 0 && l.admits(w.GetAcquire()) {
			l.grant(w, nil)
		} else if w.deadline().After(l.now) {
			l.queue = append(l.queue, w)
		} else {
			l.refuse(w)
		}
	}

	version, ends := "holders:", []time.Time{}
	for _, each := range l.leases {
		version, ends = fmt.Sprint(version, each.fencingToken, each.isEnding), append(ends, each.deadline)
	}
	l.watchers = slices.DeleteFunc(l.watchers, func(w *wait) bool {
		if w.GetWatch().Version == version && w.deadline().After(l.now) {
			return false
		}
		w.reply(&pb.Answer{Response: &pb.Answer_Watch{Watch: &pb.WatchResponse{Lock: l.describe(), Version: version}}})
		return true
	})

	for _, w := range slices.Concat(l.queue, l.watchers) {
		ends = append(ends, w.deadline())
	}
	if l.timer.Stop(); len(ends) > 0 {
		l.timer.Reset(slices.MinFunc(ends, time.Time.Compare).Sub(l.now))
	}
}

// admits is the gateway's one rule: one more holder must be within its own limit and every holder's.
func (l *lock) admits(request *pb.AcquireRequest) bool {
	isWithin := func(request *pb.AcquireRequest) bool {
		limit := max(int(request.MaxHolders), 1)
		if request.Mode == pb.Mode_MODE_SHARED {
			limit = math.MaxInt
		}
		return len(l.leases) < limit
	}
	return isWithin(request) && !slices.ContainsFunc(l.leases, func(each *lease) bool { return !isWithin(each.AcquireRequest) })
}

func (l *lock) leaseOf(leaseToken string) *lease {
	if i := slices.IndexFunc(l.leases, func(each *lease) bool { return each.LeaseToken == leaseToken }); i >= 0 {
		return l.leases[i]
	}
	return nil
}

func (l *lock) grant(w *wait, own *lease) {
	if own == nil {
		own = &lease{AcquireRequest: w.GetAcquire(), fencingToken: firstFencingToken + grants.Add(1), since: l.now}
		l.leases = append(l.leases, own)
	}
	own.deadline = l.now.Add(millis(own.TtlMs))
	grant := &pb.AcquireResponse{FencingToken: own.fencingToken, TtlMs: own.TtlMs, WaitedMs: l.millisSince(w.since)}
	w.reply(&pb.Answer{Response: &pb.Answer_Acquire{Acquire: grant}})
}

func (l *lock) refuse(w *wait) {
	w.reply(failure(codes.Aborted, fmt.Sprintf("lock %q is held by %q", l.name, l.leases[0].Owner)))
}

func (l *lock) describe() *pb.LockInfo {
	info := &pb.LockInfo{Name: l.name, HolderCount: uint32(len(l.leases)), Waiters: uint32(len(l.queue))}
	for _, each := range l.leases[:min(len(l.leases), 1000)] {
		info.Holders = append(info.Holders, &pb.Holder{
			Owner: each.Owner, Mode: each.Mode, MaxHolders: each.MaxHolders, FencingToken: each.fencingToken, Ending: each.isEnding,
			HeldMs: uint64(l.now.Sub(each.since).Milliseconds()), LongRemainingMs: uint64(each.deadline.Sub(l.now).Milliseconds()),
		})
	}
	for _, w := range l.queue[:min(len(l.queue), 20)] {
		info.Queue = append(info.Queue, &pb.Waiter{Owner: w.GetAcquire().Owner, Mode: w.GetAcquire().Mode, WaitedMs: l.millisSince(w.since)})
		info.OldestWaitMs = info.Queue[0].WaitedMs
	}
	return info
}

func (l *lock) millisSince(moment time.Time) uint32 { return uint32(l.now.Sub(moment).Milliseconds()) }
