package fenceline

import (
	"context"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"
)

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAWatchSeesEachHolderAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	warnings := make(lines, 10)
	watcher, link := linkedClient(t, Config{RetryTime: time.Second, Logger: slog.New(slog.NewTextHandler(warnings, nil))})
	client := directClient(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	next, stop := iter.Pull2(watcher.Watch(ctx, t.Name()))
	defer stop()
	wantLeader := func(owner string) {
		t.Helper()
		lock, err, _ := next()
		must(t, err)
		leader, _ := lock.Leader()
		wantEqual(t, "the leader", leader.Owner, owner)
	}

	wantLeader("")
	lease := take(t, client, t.Name(), Owner("first"))
	wantLeader("first")

	link.Call("refuse")
	must(t, lease.Release(ctx))
	take(t, client, t.Name(), Owner("second"))
	go func() {
		if warning := <-warnings; strings.Contains(warning, t.Name()) {
			link.Call("heal")
		}
	}()
	wantLeader("second")

	cancel()
	_, err, _ := next()
	wantError(t, err, context.Canceled)
	_, _, goesOn := next()
	wantEqual(t, "it goes on", goesOn, false)
}

func TestEveryCandidateHearsOfEachLeader(t *testing.T) {
	t.Parallel()
	client, terms := directClient(t), make(chan *Term, 10)
	stand := func(owner string) (leaders chan string, resign func() error) {
		leaders = make(chan string, 10)
		ctx, cancel := context.WithCancel(t.Context())
		ended := inBackground(func() error {
			return client.RunElection(ctx, t.Name(), LeaderCallbacks{
				OnStartedLeading: func(_ context.Context, term *Term) { terms <- term },
				OnNewLeader:      func(owner string) { leaders <- owner },
			}, Owner(owner))
		})
		return leaders, func() error { cancel(); return receive(t, ended) }
	}
	heardByA, resignA := stand("a")
	first := receive(t, terms)
	heardByB, resignB := stand("b")
	wantBothToHear := func(owner string) {
		t.Helper()
		wantEqual(t, "the leaders", receive(t, heardByA)+receive(t, heardByB), owner+owner)
	}
	wantBothToHear("a")
	until(t, "a waiter", func() bool { return inspect(t, client, t.Name()).WaiterCount == 1 })

	first.StepDown()
	wantBothToHear("b")
	wantEqual(t, "a higher fencing token", receive(t, terms).FencingToken() > first.FencingToken(), true)
	must(t, resignB())
	wantEqual(t, "the leader", receive(t, heardByA), "a")
	must(t, resignA())
	wantEqual(t, "holders", inspect(t, client, t.Name()).HolderCount, 0)
}

func TestAPanicOfTheLeaderEndsItsTerm(t *testing.T) {
	t.Parallel()
	client := directClient(t)
	var cause error
	defer func() {
		wantEqual(t, "the panic", recover(), any("out of paper"))
		wantError(t, cause, ErrReleased)
		wantEqual(t, "holders", inspect(t, client, t.Name()).HolderCount, 0)
	}()
	client.RunElection(t.Context(), t.Name(), LeaderCallbacks{
		OnStartedLeading: func(context.Context, *Term) { panic("out of paper") },
		OnStoppedLeading: func(err error) { cause = err },
	})
}
