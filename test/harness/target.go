// Package harness provides fixtures for black-box tests of a running Polyfn. By default it starts a dedicated
// polyfn dev. If POLYFN_SERVERLESS is set, it targets the cluster in KUBECONFIG, and Functions use the Serverless
// with that name.
package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/polyfn/polyfn/core/kube/placement"
	"github.com/polyfn/polyfn/core/kube/scheme"
	"github.com/polyfn/polyfn/core/model/resolve"
)

const (
	envServerless = "POLYFN_SERVERLESS"
	// envNode names the variable that `testcluster exec` sets to the IP address at which pods reach this process.
	envNode = "TESTCLUSTER_NODE"
)

// Target holds the clients and settings of the Polyfn installation under test.
type Target struct {
	// Client has admin permissions and no cache.
	Client     client.WithWatch
	Config     *rest.Config
	Kubeconfig string
	// Serverless is the name of the Functions' Serverless, and Driver is its driver.
	Serverless, Driver string
	// Dev is nil on a cluster.
	Dev *Dev

	portForwarder portForwarder
	httpOnce      sync.Once
	http          *http.Client
}

var sharedTargetState struct {
	once   sync.Once
	target *Target
	err    error
}

// Main runs a package's tests, then stops the shared target's port-forwards and polyfn dev process. Call it from TestMain.
func Main(m *testing.M) {
	log.SetLogger(logr.Discard())
	exitCode := m.Run()
	if target := sharedTargetState.target; target != nil {
		target.portForwarder.stop()
		if target.Dev != nil {
			if exitCode != 0 {
				fmt.Println(target.Dev.Errors())
			}
			_ = errors.Join(target.Dev.Stop(), os.RemoveAll(target.Dev.Dir))
		}
	}
	os.Exit(exitCode)
}

// GetSharedTarget returns the Target that all tests of a package share. The first call initializes it.
func GetSharedTarget(t testing.TB) *Target {
	t.Helper()
	sharedTargetState.once.Do(func() { sharedTargetState.target, sharedTargetState.err = openTarget() })
	require.NoError(t, sharedTargetState.err)
	return sharedTargetState.target
}

func openTarget() (*Target, error) {
	if name := os.Getenv(envServerless); name != "" {
		return connectTarget(os.Getenv(clientcmd.RecommendedConfigPathEnvVar), name)
	}
	dir, err := os.MkdirTemp("", "polyfn-dev")
	if err != nil {
		return nil, err
	}
	dev, err := StartDev(dir)
	if err != nil {
		return nil, err
	}
	return dev.Target, nil
}

func connectTarget(kubeconfig, serverlessName string) (*Target, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if kubeconfig != "" {
		rules.Precedence = filepath.SplitList(kubeconfig)
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme.New()})
	if err != nil {
		return nil, err
	}
	serverless, err := placement.GetServerless(context.Background(), c, serverlessName)
	if err != nil {
		return nil, err
	}
	settings, _ := resolve.Settings(serverless)
	return &Target{Client: c, Config: config, Kubeconfig: kubeconfig, Serverless: serverlessName, Driver: settings.Driver}, nil
}
