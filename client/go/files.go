package fenceline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// file is one that a setting names. Its errors leave the path out, since people paste secrets there.
type file struct {
	setting, path string
	// What a pipe held. A second reading would hang, or take somebody else's input.
	piped []byte
}

// fileOf returns nil if neither the field nor the variable names a file.
func fileOf(field, path, variableName string) *file {
	if path == "" {
		field, path = variableName, variable(variableName)
	}
	if path == "" {
		return nil
	}
	// The process may change its directory.
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return &file{setting: field, path: path}
}

func (f *file) read() ([]byte, error) {
	if f.piped != nil {
		return f.piped, nil
	}
	contents, err := os.ReadFile(f.path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file that %s names: %w", f.setting, errors.Unwrap(err))
	}
	if bare(string(contents)) == "" {
		return nil, fmt.Errorf("the file that %s names is empty", f.setting)
	}
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		f.piped = contents
	}
	return contents, nil
}

// readPEM refuses a file that is cut short. The standard library would skip its last block, and say nothing.
func (f *file) readPEM() ([]byte, error) {
	contents, err := f.read()
	text := bare(string(contents))
	if blocks := strings.Count(text, "-----BEGIN "); err == nil && (blocks == 0 || strings.Count(text, "-----") < 4*blocks) {
		err = fmt.Errorf("the file that %s names is not PEM, or is cut short", f.setting)
	}
	return []byte(text), err
}

// followed is a value that is loaded again for each use.
type followed[T any] struct {
	load     func() (T, error)
	mu       sync.Mutex
	lastGood T
}

// get returns the last good value, and why a newer one could not be loaded.
func (f *followed[T]) get() (T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	value, err := f.load()
	if err == nil {
		f.lastGood = value
	}
	return f.lastGood, err
}
