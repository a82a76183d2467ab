// Package standin lets package fencelinetest put its own gateway under the real client.
// It is internal, so that no application can switch real locks off.
package standin

import (
	"context"

	pb "fenceline.dev/client/go/fencelinev1"
)

// Stream is an open Session call. It ends with the context that opened it.
type Stream interface {
	Send(*pb.SessionRequest) error
	Recv() (*pb.SessionResponse, error)
}

// NewClient is set by package fenceline. It returns a *fenceline.Client, and a function that renews
// that client's leases on a name at once.
var NewClient func(open func(context.Context) Stream) (client any, renew func(name string))
