package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/client"
	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/core/model/validate"
)

type deployCommand struct {
	*mutation
	cluster *Cluster
	input   *manifestInput

	name                     string
	overrides                client.Overrides
	git                      v1alpha2.GitSource
	gitSecret                string
	minReplicas, maxReplicas int32
}

func newDeployCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "deploy [DIRECTORY|FILE|GIT-URL...]",
		Short: "Deploy a Function, and wait for its URL",
		Long: `Deploy a source directory, a source file, manifests or a git repository.

A manifest, such as a directory's function.yaml, specifies the whole Function. Source with no manifest
replaces only the code of a Function that exists. Hidden files, .env files, node_modules and paths that
.gitignore or .polyfnignore lists are never uploaded.`,
		Example: `  polyfn deploy
  polyfn deploy resize.py --env BUCKET=images --min 0 --max 5
  polyfn deploy https://example.com/shop.git --base-dir orders --runtime nodejs26
  polyfn deploy hello --dry-run -o yaml`,
	}
	d := &deployCommand{mutation: newMutation(command), cluster: NewCluster(command), input: newManifestInput(command)}
	command.RunE = func(_ *cobra.Command, args []string) error { return d.runDeploy(args) }

	flags := command.Flags()
	flags.StringVar(&d.name, "name", "", "Name of the Function; defaults to the name of its manifest, file or directory")
	flags.StringVar((*string)(&d.overrides.Runtime), "runtime", "", "Runtime; by default inferred from the handler's file extension")
	flags.StringArrayVarP(&d.overrides.Env, "env", "e", nil, "Set a variable with NAME=VALUE, or remove one with NAME-")
	flags.StringVar(&d.overrides.Profile, "profile", "", "Resource profile of a replica: XS, S, M, L or XL")
	flags.StringVar(&d.overrides.Serverless, "serverless", "", "Serverless to use, which selects the backend")
	flags.Int32Var(&d.minReplicas, "min", 0, "Minimum number of replicas; 0 enables scale to zero")
	flags.Int32Var(&d.maxReplicas, "max", 0, "Maximum number of replicas")
	flags.StringVar(&d.git.Reference, "reference", "", "Branch, tag or commit of a git URL")
	flags.StringVar(&d.git.BaseDir, "base-dir", "", "Directory of the handler in a git repository")
	flags.StringVar(&d.gitSecret, "git-secret", "", "Secret with the credential of a git repository")
	registerFlagCompletion(command, "runtime", newFixedCompletion(v1alpha2.HandlerRuntimes()...))
	registerFlagCompletion(command, "profile", newFixedCompletion("XS", "S", "M", "L", "XL"))
	registerFlagCompletion(command, "serverless", d.cluster.newCompletion(listServerlessNames))
	return command
}

func (d *deployCommand) runDeploy(args []string) error {
	if d.command.Flags().Changed("min") {
		d.overrides.Min = &d.minReplicas
	}
	if d.command.Flags().Changed("max") {
		d.overrides.Max = &d.maxReplicas
	}
	objects, err := d.loadObjects(args)
	if err != nil {
		return err
	}
	if d.dryRun == dryRunClient {
		return d.renderObjects(objects)
	}
	return d.cluster.runAction(d.command, func(ctx context.Context, s *session, _ []string) error { return d.applyObjects(ctx, s, objects) }, nil)
}

func (d *deployCommand) loadObjects(args []string) ([]manifest.Object, error) {
	paths := slices.DeleteFunc(slices.Clone(args), manifest.IsGitURL)
	urls := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !manifest.IsGitURL(arg) })
	if len(urls) == 0 && (d.git != v1alpha2.GitSource{} || d.gitSecret != "") {
		return nil, errors.New("--reference, --base-dir and --git-secret require a git URL")
	}
	if len(args) == 0 && len(d.input.files) == 0 {
		// Require an explicit path for a directory of manifests: the working directory may hold unrelated ones.
		if !manifest.HasHandler(".") && !pathExists(filepath.Join(".", manifest.SettingsFile)) {
			return nil, errors.New("the working directory has no handler.js, handler.py or function.yaml: pass a path to deploy, or start with `polyfn init`")
		}
		paths = []string{"."}
	}
	objects, err := d.input.loadObjects(paths)
	if err != nil {
		return nil, err
	}
	for _, url := range urls {
		git := d.git
		if git.URL = url; d.gitSecret != "" {
			git.Auth = &v1alpha2.GitAuth{Type: manifest.GitAuthType(url), SecretName: d.gitSecret}
		}
		object, err := manifest.FromGit(git)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, d.resolveNames(objects)
}

// resolveNames applies --name and --namespace, and sorts Functions after the objects that they may reference.
func (d *deployCommand) resolveNames(objects []manifest.Object) error {
	getApplyOrder := func(object manifest.Object) int {
		return map[string]int{"Namespace": -1, v1alpha2.FunctionKind: 1}[object.GetKind()]
	}
	slices.SortStableFunc(objects, func(a, b manifest.Object) int { return cmp.Compare(getApplyOrder(a), getApplyOrder(b)) })
	if d.name != "" {
		if len(objects) == 0 || slices.IndexFunc(objects, manifest.Object.IsFunction) != len(objects)-1 {
			return errors.New("--name needs exactly one object of kind Function; `polyfn validate` lists the objects in the files")
		}
		objects[len(objects)-1].SetName(d.name)
	}
	origins, requestedNamespace := map[string]string{}, *d.cluster.flags.Namespace
	for _, object := range objects {
		if objectNamespace := object.GetNamespace(); objectNamespace != "" && requestedNamespace != "" && objectNamespace != requestedNamespace {
			return fmt.Errorf("%s: metadata.namespace is %s, but --namespace is %s", object.Origin, objectNamespace, requestedNamespace)
		}
		if object.IsFunction() {
			object.SetNamespace(cmp.Or(object.GetNamespace(), requestedNamespace))
			key := object.GetNamespace() + "/" + object.GetName()
			if firstOrigin, isDuplicate := origins[key]; isDuplicate {
				return fmt.Errorf("%s and %s are both the Function %s", firstOrigin, object.Origin, object.GetName())
			}
			origins[key] = object.Origin
		}
	}
	return nil
}

// renderObjects performs a client-side dry run, which needs no cluster.
func (d *deployCommand) renderObjects(objects []manifest.Object) error {
	for _, object := range objects {
		if err := d.validateObject(object); err != nil {
			return err
		}
		renderedObject, err := d.applyOverrides(object)
		if err != nil {
			return err
		}
		d.printOutcome(object.GetKind(), object.GetName(), "deployed")
		if err := d.printObject(renderedObject.Unstructured); err != nil {
			return err
		}
	}
	return nil
}

func (d *deployCommand) applyOverrides(object manifest.Object) (_ manifest.Object, err error) {
	if object.IsFunction() {
		object.Unstructured, err = d.overrides.Render(object.Unstructured)
	}
	return object, err
}

// validateObject validates object against the CRDs embedded in this program.
func (d *deployCommand) validateObject(object manifest.Object) error {
	validator, err := validate.New("")
	if err != nil {
		return err
	}
	if renderedObject, err := d.applyOverrides(object); err == nil {
		object = renderedObject
	}
	fieldErrors, _ := validator.Check(d.command.Context(), object.Unstructured)
	return joinFieldErrors(object, fieldErrors)
}

func (d *deployCommand) applyObjects(ctx context.Context, s *session, objects []manifest.Object) error {
	var functions []*client.Function
	for _, object := range objects {
		if !object.IsFunction() {
			storedObject, outcome, err := d.selectClient(s).Apply(ctx, object.Unstructured, s.namespace)
			if err != nil {
				return d.explainRejection(s, object, err)
			}
			d.printOutcome(object.GetKind(), object.GetName(), outcome)
			if err := d.printObject(storedObject); err != nil {
				return err
			}
			continue
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), s.namespace))
		change, err := d.selectClient(s).Deploy(ctx, object, d.overrides)
		if err != nil {
			return d.explainRejection(s, object, err)
		}
		d.printOutcome(object.GetKind(), object.GetName(), change.Outcome)
		functions = append(functions, change.Function)
	}
	var failures []error
	for _, function := range functions {
		failures = append(failures, d.waitForRollout(ctx, s, function))
	}
	return errors.Join(failures...)
}

// explainRejection formats the API server's error for object. The server decides validity, since it may be newer than
// this program. If local validation fails too, its error is preferred because it suggests a fix.
func (d *deployCommand) explainRejection(s *session, object manifest.Object, err error) error {
	explainedErr := s.ExplainError(err)
	if !errors.Is(explainedErr, err) && !apierrors.IsInvalid(err) { // The manifest did not cause the error.
		return explainedErr
	}
	if validationErr := d.validateObject(object); validationErr != nil && (!object.SourceOnly || apierrors.IsInvalid(err)) {
		return validationErr
	}
	return fmt.Errorf("%s: %w", object.Origin, explainedErr)
}
