// The Go buyer. buyers.ts says what it reads and prints.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"

	fenceline "fenceline.dev/client/go"
)

type buyer struct {
	orders *bufio.Scanner
	stock  *redis.Client
	script string
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: buyer GATEWAYS STOCK_PORT STOCK_SCRIPT")
	}
	script, err := os.ReadFile(os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	locks, err := fenceline.NewClient(fenceline.Config{Addresses: strings.Split(os.Args[1], ",")})
	if err != nil {
		log.Fatal(err)
	}
	defer locks.Close()
	// A sale that is sent again could count twice.
	stock := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[2], MaxRetries: -1})

	for b := (buyer{bufio.NewScanner(os.Stdin), stock, string(script)}); b.orders.Scan(); {
		err := locks.WithLock(context.Background(), "小米11库存", func(ctx context.Context, lease *fenceline.Lease) error {
			outcome, err := b.buyOne(ctx, lease.FencingToken(), b.orders.Text() == "hold")
			if redis.HasErrorPrefix(err, "FENCED") {
				outcome, err = "fenced", nil
			}
			if err == nil {
				fmt.Println(outcome)
			}
			return err
		})
		if errors.Is(err, fenceline.ErrLost) {
			fmt.Println("lost")
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println("done")
	}
}

func (b buyer) buyOne(ctx context.Context, fencingToken int64, hold bool) (string, error) {
	keys := []string{"stock:mi11"}
	left, err := b.stock.Eval(ctx, b.script, keys, "read", fencingToken).Int()
	if err != nil || left == 0 {
		return "sold out", err
	}
	if hold {
		fmt.Println("holding", fencingToken)
		if !b.orders.Scan() { // The client renews meanwhile.
			return "", errors.New("the sale ended during a purchase")
		}
	}
	return "sold", b.stock.Eval(ctx, b.script, keys, "sell", fencingToken, left-1).Err()
}
