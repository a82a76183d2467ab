package fenceline

import (
	"context"
	"sync/atomic"
	"time"
)

var (
	origin = time.Now()
	// How far the wall clock was ahead after its last jump, and for how long the machine has slept.
	wallLead, suspended atomic.Int64
)

// now is the monotonic clock, plus the time for which the machine was suspended. That is slow to read,
// so it is read only when the wall clock has jumped.
func now() time.Time {
	moment := time.Now()
	lead := moment.Round(0).Sub(origin) - moment.Sub(origin)
	if (lead - time.Duration(wallLead.Load())).Abs() > 10*time.Millisecond {
		suspended.Store(max(suspended.Load(), int64(timeSuspended())))
		wallLead.Store(int64(lead))
	}
	return moment.Add(time.Duration(suspended.Load()))
}

func since(moment time.Time) time.Duration { return now().Sub(moment) }

// sleep returns early if either context ends.
func sleep(ctx, scope context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-scope.Done():
	}
}
