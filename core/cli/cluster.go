package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/polyfn/polyfn/core/cli/client"
)

// Cluster holds kubectl's flags that select a cluster, user and namespace.
type Cluster struct {
	flags *genericclioptions.ConfigFlags
}

// NewCluster adds kubectl's connection flags to command. Help shows only --namespace, --context and --kubeconfig.
func NewCluster(command *cobra.Command) *Cluster {
	c := &Cluster{flags: genericclioptions.NewConfigFlags(true)}
	c.flags.CacheDir = nil
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	c.flags.AddFlags(flags)
	usages := map[string]string{"namespace": "Namespace of the request", "context": "Context of the kubeconfig to use", "kubeconfig": "Path of the kubeconfig to use"}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden = usages[flag.Name] == ""; !flag.Hidden {
			flag.Usage = usages[flag.Name]
		}
	})
	command.Flags().AddFlagSet(flags)
	registerFlagCompletion(command, "context", c.completeContexts)
	registerFlagCompletion(command, "namespace", c.newCompletion(func(ctx context.Context, s *session, _ []string) ([]string, error) {
		return s.ListNamespaces(ctx)
	}))
	return c
}

// Config returns the REST configuration that the flags select, with the kubeconfig as the default.
func (c *Cluster) Config() (*rest.Config, error) {
	config, err := c.flags.ToRESTConfig()
	// Without any configuration, kubectl's loader defaults to localhost:8080.
	if clientcmd.IsEmptyConfig(err) || err == nil && config.Host == "http://localhost:8080" && !c.hasExplicitCluster() {
		return nil, errors.New("no cluster is configured: start `polyfn dev` and set KUBECONFIG to the path that it prints, or use a cluster's kubeconfig")
	}
	return config, err
}

func (c *Cluster) hasExplicitCluster() bool {
	kubeconfig, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // ToRESTConfig has already reported a load error.
	return *c.flags.APIServer != "" || kubeconfig.CurrentContext != "" || *c.flags.Context != ""
}

// session holds a client and its default namespace.
type session struct {
	*client.Client
	namespace string
}

func (c *Cluster) openSession(command *cobra.Command) (*session, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NewWarningWriter(command.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
	s := &session{}
	if s.namespace, _, err = c.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	s.Client, err = client.New(config)
	return s, err
}

// buildKey accepts name with or without a kind prefix, so that `list -o name` can be piped into other commands.
func (s *session) buildKey(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: s.namespace, Name: trimKindPrefix(name)}
}

func trimKindPrefix(name string) string {
	kind, unprefixedName, found := strings.Cut(name, "/")
	kind, _, _ = strings.Cut(kind, ".")
	if found && slices.Contains([]string{"function", "functions", "fn", "fns"}, kind) {
		return unprefixedName
	}
	return name
}

// clusterAction implements a command that needs a cluster connection.
type clusterAction func(ctx context.Context, s *session, args []string) error

// setClusterAction sets action as command's RunE, and completes command's first argument with Function names.
func setClusterAction(command *cobra.Command, action clusterAction) *Cluster {
	cluster := NewCluster(command)
	command.ValidArgsFunction = cluster.newCompletion(func(ctx context.Context, s *session, args []string) ([]string, error) {
		if len(args) > 0 && !strings.Contains(command.Use, "...") {
			return nil, nil
		}
		return listFunctionNames(ctx, s)
	})
	command.RunE = func(_ *cobra.Command, args []string) error { return cluster.runAction(command, action, args) }
	return cluster
}

func (c *Cluster) runAction(command *cobra.Command, action clusterAction, args []string) error {
	s, err := c.openSession(command)
	if err != nil {
		return err
	}
	return s.ExplainError(action(command.Context(), s, args))
}

// setFunctionAction is setClusterAction for a command that reads the Function named by its first argument.
func setFunctionAction(command *cobra.Command, action func(context.Context, *session, *client.Function) error) *Cluster {
	return setClusterAction(command, func(ctx context.Context, s *session, args []string) error {
		function, err := s.Get(ctx, s.buildKey(args[0]))
		if err != nil {
			return err
		}
		return action(ctx, s, function)
	})
}

// selectionFlags holds the --all-namespaces and --selector flags, which select multiple Functions.
type selectionFlags struct {
	allNamespaces bool
	selector      string
}

func newSelectionFlags(command *cobra.Command) *selectionFlags {
	selection := &selectionFlags{}
	command.Flags().BoolVarP(&selection.allNamespaces, "all-namespaces", "A", false, "List across all namespaces")
	command.Flags().StringVarP(&selection.selector, "selector", "l", "", "Label selector, such as team=shop")
	return selection
}

func (selection *selectionFlags) buildQuery(s *session) client.Query {
	if selection.allNamespaces {
		return client.Query{Selector: selection.selector}
	}
	return client.Query{Namespace: s.namespace, Selector: selection.selector}
}

func (selection *selectionFlags) describeNamespace(s *session) string {
	if selection.allNamespaces {
		return "in any namespace"
	}
	return "in namespace " + s.namespace
}
