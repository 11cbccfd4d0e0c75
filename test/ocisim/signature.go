package ocisim

import (
	"crypto"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxClockSkew = 5 * time.Minute

// User is an API user with a signing key.
type User struct {
	Tenancy, ID, Fingerprint string
	Key                      *rsa.PrivateKey
}

// NewUser creates a user with a new key.
func NewUser() (User, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return User{}, err
	}
	publicKeyDER, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return User{}, err
	}
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(publicKeyDER)), " ", ":")
	return User{Tenancy: "ocid1.tenancy.oc1..sim", ID: newID("user"), Fingerprint: fingerprint, Key: key}, nil
}

// KeyID returns the keyId parameter of the user's signatures.
func (u User) KeyID() string { return u.Tenancy + "/" + u.ID + "/" + u.Fingerprint }

// SecretData returns the user as the contents of a credentials Secret.
func (u User) SecretData() map[string]string {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(u.Key)})
	return map[string]string{"tenancy": u.Tenancy, "user": u.ID, "fingerprint": u.Fingerprint, "privatekey": string(key)}
}

// Trust accepts signatures made with key. keyID is User.KeyID, or "ST$" followed by the token of a principal.
func (s *Simulator) Trust(keyID string, key *rsa.PublicKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys[keyID] = key
}

// Revoke removes the trusted key for keyID.
func (s *Simulator) Revoke(keyID string) { s.Trust(keyID, nil) }

var signatureParameter = regexp.MustCompile(`(\w+)="([^"]*)"`)

func (s *Simulator) verifySignature(c apiRequest) error {
	authorization, _ := strings.CutPrefix(c.Header.Get("Authorization"), "Signature ")
	parameters := map[string]string{}
	for _, match := range signatureParameter.FindAllStringSubmatch(authorization, -1) {
		parameters[match[1]] = match[2]
	}
	if parameters["version"] != "1" || parameters["algorithm"] != "rsa-sha256" {
		return errors.New("the signature must have algorithm rsa-sha256 and version 1")
	}
	s.mu.Lock()
	key := s.keys[parameters["keyId"]]
	s.mu.Unlock()
	if key == nil {
		return errors.New("unknown key")
	}
	headers := strings.Fields(parameters["headers"])
	if err := checkSignedHeaders(c, headers); err != nil {
		return err
	}
	signature, err := base64.StdEncoding.DecodeString(parameters["signature"])
	if err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(buildSigningString(c, headers)))
	return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature)
}

func checkSignedHeaders(c apiRequest, signedHeaders []string) error {
	requiredHeaders := []string{"date", "(request-target)", "host"}
	if c.Method == http.MethodPost || c.Method == http.MethodPut {
		requiredHeaders = append(requiredHeaders, "content-length", "content-type", "x-content-sha256")
		digest := sha256.Sum256(c.body)
		if c.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(digest[:]) {
			return errors.New("the body does not match X-Content-Sha256")
		}
	}
	for _, header := range requiredHeaders {
		if !slices.Contains(signedHeaders, header) {
			return fmt.Errorf("%s is not signed", header)
		}
	}
	if date, err := http.ParseTime(c.Header.Get("Date")); err != nil || time.Since(date).Abs() > maxClockSkew {
		return errors.New("the Date header is missing or exceeds the maximum clock skew")
	}
	return nil
}

func buildSigningString(c apiRequest, headers []string) string {
	lines := make([]string, len(headers))
	for i, header := range headers {
		value := c.Header.Get(header)
		switch header {
		case "(request-target)":
			value = strings.ToLower(c.Method) + " " + c.RequestURI
		case "host":
			value = c.Host
		}
		lines[i] = header + ": " + value
	}
	return strings.Join(lines, "\n")
}
