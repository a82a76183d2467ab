//go:build !linux

package fenceline

import "time"

func timeSuspended() time.Duration { return 0 }
