// Measures the Go client beside redsync, on one Redis. It is a module of its own, so that users don't get redsync.
// All callers run in one process, with one gateway. Each figure is the median of the rounds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	fenceline "fenceline.dev/client/go"
	"fenceline.dev/client/go/internal/testbed"
)

const callers = 64

// locker runs the work under the lock.
type locker func(name string, work func()) error

type scenario struct {
	name  string
	isHot bool
	// Whether a caller reads and writes Redis under the lock, and then pauses for up to 10 ms.
	isSale bool
}

var scenarios = []scenario{{name: "own-names"}, {name: "hot-name", isHot: true, isSale: true}, {name: "hot-loop", isHot: true}}

type round struct {
	rate, cpuMicros float64
	worstWait       time.Duration
}

func main() {
	rounds := flag.Int("rounds", 5, "rounds of each subject, after one to warm up")
	length := flag.Duration("length", 1500*time.Millisecond, "length of a round")
	only := flag.String("only", "", "run only the scenarios whose names have this")
	profile := flag.String("cpuprofile", "", "write a profile of this process here")
	flag.Parse()

	server := testbed.Root.Call("redis")
	locks, err := fenceline.NewClient(fenceline.Config{Addresses: []string{testbed.Gateway(server).Address()}})
	check(err)
	defer locks.Close()
	address := fmt.Sprint("127.0.0.1:", testbed.As[int](server.Get("port")))
	stock, pool := redis.NewClient(&redis.Options{Addr: address}), redis.NewClient(&redis.Options{Addr: address})
	ours, theirs := fencelineLocker(locks), redsyncLocker(redsync.New(goredis.NewPool(pool)))
	if *profile != "" {
		file, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}

	fmt.Println("scenario   subject     cycles/s  worst wait  client CPU/cycle")
	for _, s := range scenarios {
		if !strings.Contains(s.name, *only) {
			continue
		}
		var a, b []round
		for range *rounds + 1 {
			a, b = append(a, s.run(ours, stock, *length)), append(b, s.run(theirs, stock, *length))
		}
		ourMedian, theirMedian := median(a[1:]), median(b[1:])
		ourMedian.print(s.name, "fenceline")
		theirMedian.print(s.name, "redsync")
		fmt.Printf("%-10s %-10s %8.2fx %10.3fx\n", s.name, "ratio",
			ourMedian.rate/theirMedian.rate, float64(ourMedian.worstWait)/float64(theirMedian.worstWait))
	}
}

func fencelineLocker(locks *fenceline.Client) locker {
	return func(name string, work func()) error {
		return locks.WithLock(context.Background(), name, func(context.Context, *fenceline.Lease) error {
			work()
			return nil
		})
	}
}

// redsyncLocker has redsync's defaults. A caller that runs out of tries starts again, and its wait goes on.
func redsyncLocker(mutexes *redsync.Redsync) locker {
	return func(name string, work func()) error {
		mutex := mutexes.NewMutex(name)
		for err := mutex.Lock(); err != nil; err = mutex.Lock() {
			if _, isTaken := errors.AsType[*redsync.ErrTaken](err); !isTaken && !errors.Is(err, redsync.ErrFailed) {
				return err
			}
		}
		work()
		_, err := mutex.Unlock()
		return err
	}
}

// run counts the cycles that end within the round. The waits that are pending at its end count too.
func (s scenario) run(withLock locker, stock *redis.Client, length time.Duration) round {
	var cycles, inside atomic.Int64
	var running sync.WaitGroup
	waits := make([]time.Duration, callers)
	cpuBefore, end := cpuTime(), time.Now().Add(length)
	for caller := range callers {
		name := s.name
		if !s.isHot {
			name = fmt.Sprint(name, ":", caller)
		}
		running.Go(func() {
			for askedAt := time.Now(); askedAt.Before(end); askedAt = time.Now() {
				check(withLock(name, func() {
					waits[caller] = max(waits[caller], time.Since(askedAt))
					if s.isHot && inside.Add(1) > 1 {
						log.Fatal("two holders at once")
					}
					if s.isSale {
						sell(stock)
					}
					inside.Store(0)
				}))
				if time.Now().Before(end) {
					cycles.Add(1)
				}
				if s.isSale {
					time.Sleep(rand.N(10 * time.Millisecond))
				}
			}
		})
	}
	running.Wait()
	count := float64(cycles.Load())
	return round{count / length.Seconds(), float64((cpuTime() - cpuBefore).Microseconds()) / count, slices.Max(waits)}
}

func sell(stock *redis.Client) {
	sold, err := stock.Get(context.Background(), "sold").Int()
	if !errors.Is(err, redis.Nil) {
		check(err)
	}
	check(stock.Set(context.Background(), "sold", sold+1, 0).Err())
}

func (r round) print(scenario, subject string) {
	fmt.Printf("%-10s %-10s %9.0f %8.1f ms %14.0f µs\n", scenario, subject, r.rate, r.worstWait.Seconds()*1000, r.cpuMicros)
}

// median takes that of each figure by itself.
func median(rounds []round) round {
	of := func(figure func(round) float64) float64 {
		var values []float64
		for _, r := range rounds {
			values = append(values, figure(r))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return round{
		of(func(r round) float64 { return r.rate }),
		of(func(r round) float64 { return r.cpuMicros }),
		time.Duration(of(func(r round) float64 { return float64(r.worstWait) })),
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
