package main

import (
	"context"
	"errors"
	"strings"
	"time"

	fenceline "fenceline.dev/client/go"
)

// request has the fields of every Request in ../protocol.ts.
type request struct {
	ID, Client, Hold                            int
	Op, Name, Prefix, OnElected, OnLost         string
	Token, CAFile, CertFile, KeyFile, FakeGroup string
	Address, Names                              []string
	RetryMs, CooldownMs, FencingToken           int64
	Shared, Fail, Immediate                     bool
	TTLMs, WaitMs                               *int64
	MaxHolders, MaxWaiters                      *int
	Owner                                       *string
	AutoRenew                                   *bool
}

type object = map[string]any

var errWorkFailed = errors.New("the work failed")

// An error may match two of these. The earlier is then its code, and the later its cause.
var codes = []struct {
	name string
	err  error
}{
	{"LOST", fenceline.ErrLost},
	{"CLOSED", fenceline.ErrClosed},
	{"RELEASED", fenceline.ErrReleased},
	{"BUSY", fenceline.ErrBusy},
	{"CANCELLED", context.Canceled},
	{"UNAVAILABLE", fenceline.ErrUnavailable},
	{"INVALID_ARGUMENT", fenceline.ErrInvalidArgument},
	{"UNAUTHENTICATED", fenceline.ErrUnauthenticated},
	{"PERMISSION_DENIED", fenceline.ErrPermissionDenied},
	{"RESOURCE_EXHAUSTED", fenceline.ErrResourceExhausted},
	{"INTERNAL", fenceline.ErrInternal},
	{"WORK_FAILED", errWorkFailed},
}

func failureOf(err error) object {
	var failure object
	for i := len(codes) - 1; i >= 0; i-- {
		if errors.Is(err, codes[i].err) {
			failure = object{"code": codes[i].name, "message": err.Error(), "cause": failure}
		}
	}
	if failure == nil {
		return object{"code": "UNKNOWN", "message": err.Error()}
	}
	return failure
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func (r request) options() (options []fenceline.Option) {
	if r.TTLMs != nil {
		options = append(options, fenceline.TTL(millis(*r.TTLMs)))
	}
	if r.WaitMs != nil {
		options = append(options, fenceline.Wait(millis(*r.WaitMs)))
	}
	if r.Shared {
		options = append(options, fenceline.Shared())
	}
	if r.MaxHolders != nil {
		options = append(options, fenceline.Semaphore(*r.MaxHolders))
	}
	if r.MaxWaiters != nil {
		options = append(options, fenceline.MaxWaiters(*r.MaxWaiters))
	}
	if r.Owner != nil {
		options = append(options, fenceline.Owner(*r.Owner))
	}
	if r.AutoRenew != nil && !*r.AutoRenew {
		options = append(options, fenceline.NoRenewal())
	}
	return options
}

func grantOf(lease *fenceline.Lease) object {
	return object{"name": lease.Name(), "fencingToken": lease.FencingToken()}
}

func lockOf(lock fenceline.LockInfo) object {
	holders := []object{}
	for _, h := range lock.Holders {
		holders = append(holders, object{
			"owner": h.Owner, "fencingToken": h.FencingToken, "mode": "MODE_" + strings.ToUpper(string(h.Mode)),
			"heldMs": h.Held.Milliseconds(), "remainingMs": h.Remaining.Milliseconds(), "ending": h.Ending,
		})
	}
	return object{"holders": holders, "waiters": lock.WaiterCount}
}
