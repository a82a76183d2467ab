//go:build readme

package fenceline

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fenceline.dev/client/go/internal/testbed"
)

// It runs the README's code in a module outside the checkout.
func TestReadme(t *testing.T) {
	page, err := os.ReadFile("README.md")
	must(t, err)
	var code []string
	for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		code = append(code, match[1])
	}
	folder := t.TempDir()
	run := func(script string) string {
		t.Helper()
		command := exec.Command("sh", "-ec", script)
		command.Dir, command.Env = folder, append(os.Environ(), "FENCELINE_ADDRESS="+firstGateway().Address())
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return string(output)
	}

	// The first block is a program, the last is its test, and those between are more functions of the program.
	last := len(code) - 1
	imports := `package main
		import ("context"; "errors"; "testing"; "fenceline.dev/client/go"; "fenceline.dev/client/go/fencelinetest")
	`
	must(t, os.WriteFile(filepath.Join(folder, "main.go"), []byte(strings.Join(code[:last], "\n")), 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "main_test.go"), []byte(imports+code[last]), 0o600))
	run("go mod init shop; go mod edit -replace fenceline.dev/client/go=" + testbed.Checkout() + "/client/go; go mod tidy")

	if output := run("go vet . && go run ."); !regexp.MustCompile(`selling one under fencing token \d+\n$`).MatchString(output) {
		t.Errorf("the program printed %q", output)
	}
	wantEqual(t, "the test ran", strings.Contains(run("go test -v ."), "--- PASS"), true)
	wantEqual(t, "users get redsync", strings.Contains(run("go list -m all"), "redsync"), false)
}
