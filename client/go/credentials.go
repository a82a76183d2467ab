package fenceline

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
)

// tokenOf follows the token, which is empty if there is none.
func tokenOf(config Config) (*followed[string], error) {
	if config.Token != "" && config.TokenFile != "" {
		return nil, invalid("give Token or TokenFile, not both")
	}
	given := cmp.Or(config.Token, variable("FENCELINE_TOKEN"))
	token := &followed[string]{load: func() (string, error) { return parseToken("Token or FENCELINE_TOKEN", given) }}
	if f := fileOf("TokenFile", config.TokenFile, "FENCELINE_TOKEN_FILE"); f != nil && config.Token == "" {
		token.load = func() (string, error) {
			contents, err := f.read()
			if err != nil {
				return "", err
			}
			return parseToken(f.setting, string(contents))
		}
	}
	if _, err := token.get(); err != nil {
		return nil, invalid("%v", err)
	}
	return token, nil
}

func parseToken(setting, text string) (string, error) {
	token := bare(text)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("the token from %s must be one line of printable ASCII", setting)
	}
	return token, nil
}

// tlsOf returns nil if TLS is off. The function that it returns reads the files again. Like [followed.get],
// it returns settings that work even beside an error.
func tlsOf(config Config) (func() (*tls.Config, error), error) {
	base := cmp.Or(config.TLS, &tls.Config{}).Clone()
	var ca, cert, key *file
	// What the caller's own tls.Config has overrides the variables.
	if config.CAFile != "" || base.RootCAs == nil {
		ca = fileOf("CAFile", config.CAFile, "FENCELINE_CA")
	}
	if config.CertFile+config.KeyFile != "" || (base.Certificates == nil && base.GetClientCertificate == nil) {
		cert, key = fileOf("CertFile", config.CertFile, "FENCELINE_CERT"), fileOf("KeyFile", config.KeyFile, "FENCELINE_KEY")
	}
	if (cert == nil) != (key == nil) {
		return nil, invalid("CertFile and KeyFile go together, as do FENCELINE_CERT and FENCELINE_KEY")
	}
	if isOn, err := switchVariable("FENCELINE_TLS"); err != nil || (!isOn && config.TLS == nil && ca == nil && cert == nil) {
		return nil, err
	}
	// Each part keeps its own last good contents, so that one bad file doesn't hold the other back.
	roots := followed[*x509.CertPool]{load: func() (*x509.CertPool, error) { return loadRoots(ca) }}
	identity := followed[tls.Certificate]{load: func() (tls.Certificate, error) { return loadIdentity(cert, key) }}
	load := func() (*tls.Config, error) {
		current := base.Clone()
		var caErr, identityErr error
		if ca != nil {
			current.RootCAs, caErr = roots.get()
		}
		if cert != nil {
			current.Certificates = make([]tls.Certificate, 1)
			current.Certificates[0], identityErr = identity.get()
		}
		return current, cmp.Or(caErr, identityErr)
	}
	if _, err := load(); err != nil {
		return nil, invalid("%v", err)
	}
	return load, nil
}

func loadRoots(ca *file) (*x509.CertPool, error) {
	pem, err := ca.readPEM()
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("the file that %s names holds no certificate", ca.setting)
	}
	return roots, err
}

func loadIdentity(cert, key *file) (tls.Certificate, error) {
	certPEM, certErr := cert.readPEM()
	keyPEM, keyErr := key.readPEM()
	identity, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		err = fmt.Errorf("%s and %s can't be used: %w", cert.setting, key.setting, err)
	}
	return identity, cmp.Or(certErr, keyErr, err)
}
