package git

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// publishedFingerprints maps the addresses of public git hosts to their Ed25519 host key fingerprints. They allow
// host key verification with a Secret created for Kyma or Tekton, which rarely has known_hosts.
var publishedFingerprints = map[string]string{
	"github.com:22":    "SHA256:+DiY3wvvV6TuJJhbpZisF/zLDA0zPMSvHdkr4UvCOqU",
	"gitlab.com:22":    "SHA256:eUXGGm1YGsMAS7vkcx6JOJdOGHPem5gQp4taiCfCLB8",
	"bitbucket.org:22": "SHA256:ybgmFkzwOSotHTHLJgHO0QN8L0xErw6vd0VhFA9m3SM",
}

// newHostKeyCallback returns the host key verifier for address, and the key algorithms that it accepts.
func newHostKeyCallback(knownHosts, address string) (ssh.HostKeyCallback, []string, error) {
	hostKeyDB, err := parseKnownHosts(knownHosts)
	if err != nil {
		return nil, nil, fmt.Errorf("read known_hosts: %w", err)
	}
	algorithms := hostKeyDB.HostKeyAlgorithms(address)
	publishedFingerprint := ""
	if len(algorithms) == 0 && publishedFingerprints[address] != "" {
		publishedFingerprint, algorithms = publishedFingerprints[address], []string{ssh.KeyAlgoED25519}
	}
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		fingerprint := ssh.FingerprintSHA256(key)
		err := hostKeyDB.HostKeyCallback()(host, remote, key)
		switch {
		case fingerprint == publishedFingerprint:
			return nil
		case knownhosts.IsHostKeyChanged(err):
			return fmt.Errorf("the host key %s differs from the one in the Secret's known_hosts", fingerprint)
		case knownhosts.IsHostUnknown(err):
			return fmt.Errorf("the host key %s is unknown; if it is the server's, add this line to the Secret's known_hosts: %s",
				fingerprint, knownhosts.Line([]string{host}, key))
		}
		return err
	}, algorithms, nil
}

// parseKnownHosts parses text through a temporary file, because knownhosts.NewDB accepts only file paths.
func parseKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	hostKeyDB, err := knownhosts.NewDB(file.Name())
	if cause := errors.Unwrap(err); cause != nil {
		return nil, cause // cause omits the temporary file name, which differs on every poll.
	}
	return hostKeyDB, err
}
