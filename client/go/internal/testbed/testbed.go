// Package testbed borrows real Redis servers, gateways and faulty proxies from test/framework/bridge.ts,
// for this module's tests and benchmark. All that it starts ends with this process.
package testbed

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
)

// Object is one of the framework's, or a plain value.
type Object struct {
	ID    int
	Value json.RawMessage
	Error string
}

// Root makes the other objects.
var Root Object

var (
	mu     sync.Mutex
	bridge = sync.OnceValues(start)
)

// Checkout is the repository's root.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../../..")
}

func start() (*json.Encoder, *json.Decoder) {
	build := exec.Command("node", "scripts/setup.mjs")
	build.Dir, build.Stderr = Checkout(), os.Stderr
	check(build.Run())
	node := exec.Command("node", "dist/test/framework/bridge.js")
	node.Dir = Checkout()
	questions, err := node.StdinPipe()
	check(err)
	answers, err := node.StdoutPipe()
	check(err)
	check(node.Start())
	return json.NewEncoder(questions), json.NewDecoder(answers)
}

// Call calls a method, and waits for its result.
func (o Object) Call(method string, args ...any) Object {
	return ask(map[string]any{"id": o.ID, "member": method, "args": append([]any{}, args...)})
}

// Get reads a field.
func (o Object) Get(field string) Object { return ask(map[string]any{"id": o.ID, "member": field}) }

// Address is that of a gateway or a proxy.
func (o Object) Address() string { return As[string](o.Get("address")) }

// As decodes a plain value.
func As[T any](o Object) (value T) {
	check(json.Unmarshal(o.Value, &value))
	return value
}

// Gateway starts one on this Redis, and returns once it grants.
func Gateway(redis Object, args ...string) Object {
	gateway := Root.Call("gateway", As[string](redis.Get("url")), map[string]any{"args": append([]string{}, args...)})
	gateway.Call("granting")
	return gateway
}

func ask(question map[string]any) (answer Object) {
	mu.Lock()
	defer mu.Unlock()
	questions, answers := bridge()
	check(questions.Encode(question))
	check(answers.Decode(&answer))
	if answer.Error != "" {
		panic(fmt.Sprintf("testbed: %s: %s", question["member"], answer.Error))
	}
	return answer
}

func check(err error) {
	if err != nil {
		panic(fmt.Sprintf("testbed: %v", err))
	}
}
