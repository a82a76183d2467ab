package fencelinetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	fenceline "fenceline.dev/client/go"
)

func TestTakeAwayTellsTheHolderBeforeTheNextOneStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := NewFakeLockClient(t)
		first, err := fake.Acquire(t.Context(), "stock")
		if err != nil {
			t.Fatal(err)
		}
		seenByNext := make(chan error)
		go func() {
			seenByNext <- fake.Rival().WithLock(t.Context(), "stock", func(context.Context, *fenceline.Lease) error {
				return context.Cause(first.Context())
			})
		}()
		synctest.Wait()
		fake.TakeAway("stock")
		if cause := <-seenByNext; !errors.Is(cause, fenceline.ErrLost) {
			t.Fatalf("when the next holder started, the first one's cause was %v", cause)
		}
	})
}

type recordingTest struct {
	testing.TB
	failure string
}

func (r *recordingTest) Errorf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestTakingAFreeNameAwayFailsTheTest(t *testing.T) {
	recording := &recordingTest{TB: t}
	NewFakeLockClient(recording).TakeAway("stok")
	if recording.failure != `fencelinetest: nobody holds "stok"` {
		t.Fatalf("the failure is %q", recording.failure)
	}
}

func TestEachWaitEndsWhenItShould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := NewFakeLockClient(t)
		if _, err := fake.Acquire(t.Context(), "stock"); err != nil {
			t.Fatal(err)
		}
		wantEnd := func(ctx context.Context, after time.Duration, want error, options ...fenceline.Option) {
			t.Helper()
			start := time.Now()
			if _, err := fake.Acquire(ctx, "stock", options...); !errors.Is(err, want) || time.Since(start) != after {
				t.Fatalf("got %v after %v, want %v after %v", err, time.Since(start), want, after)
			}
		}
		wantEnd(t.Context(), 30*time.Second, fenceline.ErrBusy)
		// It is longer than the wait of one request may be.
		ctx, cancel := context.WithTimeout(t.Context(), 62*time.Minute)
		defer cancel()
		wantEnd(ctx, time.Minute, fenceline.ErrBusy, fenceline.Wait(time.Minute))
		wantEnd(ctx, 61*time.Minute, context.DeadlineExceeded)
	})
}

func TestAWatchSeesALeaseRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := NewFakeLockClient(t)
		if _, err := fake.Acquire(t.Context(), "stock", fenceline.NoRenewal()); err != nil {
			t.Fatal(err)
		}
		var holders []int
		for lock := range fake.Watch(t.Context(), "stock") {
			if holders = append(holders, lock.HolderCount); lock.HolderCount == 0 {
				break
			}
		}
		if !slices.Equal(holders, []int{1, 0}) {
			t.Fatalf("the holders were %v", holders)
		}
	})
}
