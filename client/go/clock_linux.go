package fenceline

import (
	"time"

	"golang.org/x/sys/unix"
)

var suspendedBeforeStart = bootLead()

func timeSuspended() time.Duration { return bootLead() - suspendedBeforeStart }

// bootLead reads the clocks in an order in which a pause between them is never taken for a suspension.
func bootLead() time.Duration {
	var boot, monotonic unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &boot) // Every kernel that runs Go has both.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &monotonic)
	return time.Duration(boot.Nano() - monotonic.Nano())
}
