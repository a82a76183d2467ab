package fenceline

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func fileWith(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func TestABadSettingNamesItsCauseAndNoSecret(t *testing.T) {
	for want, config := range map[string]Config{
		"must be host:port":              {Addresses: []string{"redis://:secret@127.0.0.1:6379"}},
		`not "50051"`:                    {Addresses: []string{"50051"}},
		"1 to 65535, not 70000":          {Addresses: []string{"localhost:70000"}},
		"at least one gateway":           {Addresses: []string{" , "}},
		"RetryTime must be":              {RetryTime: 5000},
		"not both":                       {Token: "secret", TokenFile: "token"},
		"printable ASCII":                {TokenFile: fileWith(t, "secret\nsecret")},
		"TokenFile names: no such file":  {TokenFile: "secret"},
		"CAFile names is not PEM":        {CAFile: fileWith(t, "-----BEGIN CERTIFICATE-----\nsecret")},
		"CertFile and KeyFile go togeth": {KeyFile: "secret"},
	} {
		_, err := NewClient(config)
		if wantError(t, err, ErrInvalidArgument); !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q should say %q, and no secret", err, want)
		}
	}
	t.Setenv("FENCELINE_TLS", "maybe")
	_, err := NewClient(Config{})
	wantEqual(t, "the error", fmt.Sprint(err), "fenceline: invalid argument: FENCELINE_TLS must be true or false")
}

func TestVariablesAreReadAsTypedAndFieldsOverrideThem(t *testing.T) {
	t.Setenv("FENCELINE_ADDRESS", "\"LocalHost, [::1]:7 ,\" # two\r\n")
	t.Setenv("FENCELINE_TLS", "On # it's safer")
	t.Setenv("FENCELINE_TOKEN", "from-the-variable")
	t.Setenv("FENCELINE_TOKEN_FILE", fileWith(t, "\ufeff'from-the-file' \r\n"))
	t.Setenv("FENCELINE_CA", "missing")
	hosts, err := Config{}.hosts()
	must(t, err)
	wantEqual(t, "hosts", fmt.Sprint(hosts), "[localhost:50051 [::1]:7]")
	for want, config := range map[string]Config{"from-the-file": {}, "given": {Token: "given\n"}} {
		token, err := tokenOf(config)
		must(t, err)
		wantEqual(t, "the token", token.lastGood, want)
	}
	open(t, Config{TLS: &tls.Config{RootCAs: x509.NewCertPool()}})
}

func TestOptionsThatDoNotGoTogetherAreRefused(t *testing.T) {
	client := open(t, Config{})
	_, err := client.Acquire(t.Context(), t.Name(), Shared(), Semaphore(2))
	wantError(t, err, ErrInvalidArgument)
	for _, option := range []Option{Shared(), Wait(time.Second), MaxWaiters(1), NoRenewal()} {
		wantError(t, client.RunElection(t.Context(), t.Name(), LeaderCallbacks{}, option), ErrInvalidArgument)
	}
}
