package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"golang.org/x/crypto/ssh"
)

const (
	sshPort        = 22
	maxStderrBytes = 512
)

// sshSession replaces go-git's SSH transport, which accepts neither a dialer nor a context and reads the current
// user's ssh_config.
type sshSession struct {
	client         *ssh.Client
	stdin          io.WriteCloser
	stdout, stderr io.Reader
}

func openSSH(dialAddress dialFunc, endpoint *transport.Endpoint, credentials Credentials) (session, error) {
	address := net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, sshPort)))
	signer, err := credentials.parseSigner()
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{User: cmp.Or(endpoint.User, "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if config.HostKeyCallback, config.HostKeyAlgorithms, err = newHostKeyCallback(credentials.KnownHosts, address); err != nil {
		return nil, err
	}
	conn, err := dialAddress(address)
	if err != nil {
		return nil, err
	}
	sshConn, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, err
	}
	s := &sshSession{client: ssh.NewClient(sshConn, channels, requests)}
	if err := s.startCommand("git-upload-pack '" + strings.ReplaceAll(endpoint.Path, "'", `'\''`) + "'"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *sshSession) startCommand(command string) error {
	channel, err := s.client.NewSession()
	if err != nil {
		return err
	}
	if s.stdin, err = channel.StdinPipe(); err != nil {
		return err
	}
	if s.stdout, err = channel.StdoutPipe(); err != nil {
		return err
	}
	if s.stderr, err = channel.StderrPipe(); err != nil {
		return err
	}
	return channel.Start(command)
}

func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	advertisedRefs := packp.NewAdvRefs()
	err := advertisedRefs.Decode(s.stdout)
	switch {
	case errors.Is(err, packp.ErrEmptyInput):
		stderr, _ := io.ReadAll(io.LimitReader(s.stderr, maxStderrBytes))
		return nil, fmt.Errorf("git server error: %s", strings.TrimSpace(string(stderr)))
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && advertisedRefs.IsEmpty():
		return nil, transport.ErrEmptyRemoteRepository
	}
	transport.FilterUnsupportedCapabilities(advertisedRefs.Capabilities)
	return advertisedRefs, err
}

func (s *sshSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	if err := request.UploadRequest.Encode(s.stdin); err != nil {
		return nil, err
	}
	if _, err := io.WriteString(s.stdin, "0009done\n"); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(s.stdout))
}

func (s *sshSession) Close() error {
	if s.stdin != nil {
		_, _ = io.WriteString(s.stdin, "0000") // A flush-pkt ends the session cleanly, so the server logs no error.
	}
	return s.client.Close()
}
