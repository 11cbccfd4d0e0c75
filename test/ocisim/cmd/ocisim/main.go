// Command ocisim serves the OCI Functions simulator inside a one-node cluster, and runs functions as pods.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/polyfn/polyfn/api/meta"
	"github.com/polyfn/polyfn/test/ocisim"
)

func main() {
	listenAddress := flag.String("listen", ":8080", "address to serve on")
	registryHost := flag.String("registry", "", "host of the registry that simulates the region's OCI Registry")
	secretName := flag.String("secret", "ocicredentials", "Secret in "+meta.SystemNamespace+" to write the user's credentials to")
	namespace := flag.String("namespace", "ocisim", "namespace of the functions' pods")
	hostDir := flag.String("host-dir", "", "host path that is mounted as this process's TMPDIR")
	flag.Parse()
	log.Fatal(runSimulator(context.Background(), *listenAddress, *registryHost, *secretName, podRuntime{namespace: *namespace, hostDir: *hostDir}))
}

func runSimulator(ctx context.Context, listenAddress, registryHost, secretName string, runtime podRuntime) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	if runtime.clientset, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if err := runtime.deleteAllPods(ctx); err != nil {
		return err
	}
	user, err := ocisim.NewUser()
	if err != nil {
		return err
	}
	credentials := applycorev1.Secret(secretName, meta.SystemNamespace).WithStringData(user.SecretData())
	if _, err := runtime.clientset.CoreV1().Secrets(meta.SystemNamespace).Apply(ctx, credentials, metav1.ApplyOptions{FieldManager: "ocisim", Force: true}); err != nil {
		return err
	}

	// Each test creates its own application, which would exceed a tenancy's default limit.
	simulator := ocisim.New(ocisim.Options{Registry: ocisim.Registry{Host: registryHost}, Runtime: runtime.runContainer, MaxApplications: 500})
	simulator.Trust(user.KeyID(), &user.Key.PublicKey)
	return (&http.Server{Addr: listenAddress, Handler: simulator, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
