package fenceline

import (
	"strings"
	"time"

	pb "fenceline.dev/client/go/fencelinev1"
)

// LockInfo says who holds a lock and who waits. A free name has no holders.
type LockInfo struct {
	Name string
	// Holders are by fencing token, lowest first: up to 1,000, or up to 10 from [Client.List].
	Holders []Holder
	// Queue has the first 20 waiters, in their order. [Client.List] leaves it out.
	Queue []Waiter
	// HolderCount and WaiterCount include those that aren't listed.
	HolderCount, WaiterCount int
	OldestWait               time.Duration
}

// Mode says beside whom a lease may be held.
type Mode string

// The modes of a [Holder] or a [Waiter].
const (
	ModeExclusive Mode = "exclusive"
	ModeShared    Mode = "shared"
	ModeSemaphore Mode = "semaphore"
)

// Holder is a lease as others see it.
type Holder struct {
	Owner           string
	Mode            Mode
	FencingToken    int64
	Held, Remaining time.Duration
	// MaxHolders is zero except in a semaphore.
	MaxHolders int
	// Ending means that it was revoked, or released with a cooldown.
	Ending bool
}

// Waiter is a place in a lock's queue.
type Waiter struct {
	Owner  string
	Mode   Mode
	Waited time.Duration
}

// Leader returns who leads the election of this name, and false while nobody does.
func (l LockInfo) Leader() (Holder, bool) {
	if len(l.Holders) == 0 || l.Holders[0].Mode != ModeExclusive || l.Holders[0].Ending {
		return Holder{}, false
	}
	return l.Holders[0], true
}

func lockInfoOf(lock *pb.LockInfo) LockInfo {
	modeOf := func(mode pb.Mode) Mode { return Mode(strings.ToLower(strings.TrimPrefix(mode.String(), "MODE_"))) }
	info := LockInfo{
		Name: lock.GetName(), HolderCount: int(lock.GetHolderCount()),
		WaiterCount: int(lock.GetWaiters()), OldestWait: fromMillis(lock.GetOldestWaitMs()),
	}
	for _, h := range lock.GetHolders() {
		info.Holders = append(info.Holders, Holder{
			Owner: h.Owner, Mode: modeOf(h.Mode), FencingToken: h.FencingToken, MaxHolders: int(h.MaxHolders),
			Held: fromMillis(h.HeldMs), Remaining: fromMillis(h.LongRemainingMs), Ending: h.Ending,
		})
	}
	for _, w := range lock.GetQueue() {
		info.Queue = append(info.Queue, Waiter{Owner: w.Owner, Mode: modeOf(w.Mode), Waited: fromMillis(w.WaitedMs)})
	}
	return info
}
