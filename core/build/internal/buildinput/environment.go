package buildinput

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/polyfn/polyfn/core/build/internal/scheduler"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/platform/redact"
)

// PackageRegistrySecret is the optional Secret, in a Function's namespace, that configures npm and pip.
const PackageRegistrySecret = "serverless-package-registry-config"

// Reader reads objects for a Function, and enqueues the Function when they change.
type Reader interface {
	GetSecret(ctx context.Context, function, key types.NamespacedName) (*corev1.Secret, error)
	GetConfigMap(ctx context.Context, function, key types.NamespacedName) (*corev1.ConfigMap, error)
}

// Environment is the operator's and the namespace's configuration for steps that use the network. It affects whether a
// build succeeds, but not its output. Its JSON is hashed into task names, so the tags must not change.
type Environment struct {
	Env      map[string]string `json:"Env"`
	CABundle string            `json:"CABundle"`
	// PackageConfig is the data of the package-registry Secret.
	PackageConfig map[string][]byte `json:"PackageConfig"`
	// SecretValues are the values in Env that were read from Secrets.
	SecretValues []string `json:"Hidden"`
}

func readEnvironment(ctx context.Context, reader Reader, p driver.Placement) (Environment, error) {
	e := Environment{Env: map[string]string{}, CABundle: p.Settings.CABundle}
	for _, v := range p.Settings.Build.Env {
		if err := e.addEnv(ctx, reader, p, v); err != nil {
			return e, driver.Blocked(ReasonMisconfigured, "build.env %s of the Serverless %s: %w", v.Name, p.Settings.Name, err).WithRetryAfter(scheduler.MaxRetryDelay)
		}
	}
	config, err := reader.GetSecret(ctx, p.Function, NewFunctionKey(p, PackageRegistrySecret))
	if err == nil {
		e.PackageConfig = config.Data
	} else if !apierrors.IsNotFound(err) {
		return e, err
	}
	return e, nil
}

func (e *Environment) addEnv(ctx context.Context, reader Reader, p driver.Placement, v corev1.EnvVar) (err error) {
	value, keyExists, isOptional := v.Value, true, false
	switch valueFrom := v.ValueFrom; {
	case valueFrom == nil:
	case valueFrom.SecretKeyRef != nil:
		var secret *corev1.Secret
		if secret, err = reader.GetSecret(ctx, p.Function, NewServerlessKey(p, valueFrom.SecretKeyRef.Name)); err == nil {
			_, keyExists = secret.Data[valueFrom.SecretKeyRef.Key]
			value = string(secret.Data[valueFrom.SecretKeyRef.Key])
		}
		isOptional, e.SecretValues = ptr.Deref(valueFrom.SecretKeyRef.Optional, false), append(e.SecretValues, value)
	case valueFrom.ConfigMapKeyRef != nil:
		var config *corev1.ConfigMap
		if config, err = reader.GetConfigMap(ctx, p.Function, NewServerlessKey(p, valueFrom.ConfigMapKeyRef.Name)); err == nil {
			value, keyExists = config.Data[valueFrom.ConfigMapKeyRef.Key]
		}
		isOptional = ptr.Deref(valueFrom.ConfigMapKeyRef.Optional, false)
	default:
		return errors.New("valueFrom must have a secretKeyRef or a configMapKeyRef")
	}
	switch {
	case isOptional && (!keyExists || apierrors.IsNotFound(err)):
		return nil
	case !keyExists:
		return errors.New("the key that valueFrom references does not exist")
	}
	e.Env[v.Name] = value
	return err
}

// getProxyConfig returns the proxy settings in Env.
func (e Environment) getProxyConfig() httpproxy.Config {
	getEnv := func(name string) string { return cmp.Or(e.Env[name], e.Env[strings.ToLower(name)]) }
	return httpproxy.Config{HTTPProxy: getEnv("HTTP_PROXY"), HTTPSProxy: getEnv("HTTPS_PROXY"), NoProxy: getEnv("NO_PROXY")}
}

var (
	urlCredentialsPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://([^/@\s]+)@`) })
	configCredentialsPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:_auth|_authToken|password)\s*=\s*"?([^"\s]+)|://[^/@\s]*?:?([^/@\s:]+)@`)
	})
)

// Redact removes credentials from log, so that it can be shown in a condition.
func (e Environment) Redact(log string) string {
	secretValues := slices.Clone(e.SecretValues)
	for _, config := range e.PackageConfig {
		for _, match := range configCredentialsPattern().FindAllStringSubmatch(string(config), -1) {
			secretValues = append(secretValues, match[1]+match[2])
		}
	}
	log = redact.NewForValues(driver.MinSecretLength, "***", secretValues...).Redact(log)
	return strings.ToValidUTF8(strings.TrimSpace(urlCredentialsPattern().ReplaceAllString(log, "://***@")), "")
}

// ClassifyNotFound converts a NotFound err to a driver.Blocked error with reason. The Reader enqueues the Function
// when the object is created.
func ClassifyNotFound(err error, reason, description string) error {
	if apierrors.IsNotFound(err) {
		return driver.Blocked(reason, "%s: %w", description, err)
	}
	return err
}

// NewServerlessKey returns the key of the object name in the namespace of the Serverless.
func NewServerlessKey(p driver.Placement, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: p.Settings.Namespace, Name: name}
}

// NewFunctionKey returns the key of the object name in the namespace of the Function.
func NewFunctionKey(p driver.Placement, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: p.Function.Namespace, Name: name}
}
