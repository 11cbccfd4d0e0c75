package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/convert"
	"github.com/polyfn/polyfn/core/cli/manifest"
	"github.com/polyfn/polyfn/core/model/validate"
)

// manifestInput reads the paths passed to a command as arguments or with -f.
type manifestInput struct {
	command *cobra.Command
	files   []string
}

func newManifestInput(command *cobra.Command) *manifestInput {
	in := &manifestInput{command: command}
	command.Flags().StringArrayVarP(&in.files, "filename", "f", nil, "Same as an argument; - is standard input")
	return in
}

func (in *manifestInput) loadObjects(args []string) ([]manifest.Object, error) {
	var objects []manifest.Object
	for _, path := range slices.Concat(in.files, args) {
		loadPath := manifest.Load
		if path == "-" {
			path = "standard input"
			loadPath = func(name string) ([]manifest.Object, error) { return manifest.Decode(name, in.command.InOrStdin()) }
		}
		pathObjects, err := loadPath(path)
		if err != nil {
			return nil, err
		}
		if len(pathObjects) == 0 {
			return nil, fmt.Errorf("%s: contains no object", path)
		}
		objects = append(objects, pathObjects...)
	}
	return objects, nil
}

// joinFieldErrors returns one line for each of fieldErrors, prefixed with object.Origin.
func joinFieldErrors(object manifest.Object, fieldErrors field.ErrorList) error {
	errs := make([]error, len(fieldErrors))
	for i, fieldError := range fieldErrors {
		errs[i] = fmt.Errorf("%s: %s", object.Origin, validate.FormatError(fieldError))
	}
	return errors.Join(errs...)
}

func newInitCommand() *cobra.Command {
	var name, runtime string
	command := &cobra.Command{
		Use:     "init [DIRECTORY]",
		Short:   "Create a Function's source files in a directory",
		Example: "  polyfn init hello\n  polyfn init report --runtime python312",
		Args:    requireArgCount(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			dir := defaultToWorkingDirectory(args)[0]
			files, err := manifest.Scaffold(dir, name, v1alpha2.Runtime(runtime))
			if err != nil {
				return err
			}
			for _, file := range files {
				printTo(command.OutOrStdout(), "wrote %s\n", filepath.Join(dir, file))
			}
			printTo(command.OutOrStdout(), "Run it here with `polyfn dev %s`, or on a cluster with `polyfn deploy %[1]s`.\n", dir)
			return nil
		},
	}
	command.Flags().StringVar(&name, "name", "", "Name of the Function; defaults to the directory name")
	command.Flags().StringVar(&runtime, "runtime", string(v1alpha2.NodeJS26), "Language and version")
	registerFlagCompletion(command, "runtime", newFixedCompletion(v1alpha2.HandlerRuntimes()...))
	return command
}

// addDriverFlag adds --driver to command and returns a constructor of the validator for the selected driver.
func addDriverFlag(command *cobra.Command, options Options) func() (*validate.Validator, error) {
	var names []string
	for _, driver := range options.Drivers {
		names = append(names, driver.Name)
	}
	name := command.Flags().String("driver", names[0], "Driver to validate for: "+strings.Join(names, ", "))
	registerFlagCompletion(command, "driver", newFixedCompletion(names...))
	return func() (*validate.Validator, error) { return validate.New(*name, options.Drivers...) }
}

func newValidateCommand(options Options) *cobra.Command {
	command := &cobra.Command{
		Use:     "validate [DIRECTORY|FILE...]",
		Short:   "Validate manifests without a cluster",
		Example: "  polyfn validate\n  polyfn validate functions/ --driver oci\n  kustomize build . | polyfn validate -",
	}
	in, newValidator := newManifestInput(command), addDriverFlag(command, options)
	command.RunE = func(_ *cobra.Command, args []string) error {
		validator, err := newValidator()
		if err != nil {
			return err
		}
		if len(in.files) == 0 {
			args = defaultToWorkingDirectory(args)
		}
		objects, err := in.loadObjects(args)
		if err != nil {
			return err
		}
		invalidCount := 0
		for _, object := range objects {
			result := "is valid"
			if fieldErrors, checked := validator.Check(command.Context(), object.Unstructured); len(fieldErrors) > 0 {
				invalidCount++
				printTo(command.ErrOrStderr(), "%s\n", joinFieldErrors(object, fieldErrors))
				continue
			} else if !checked {
				result = "is not a kind of Polyfn's, and was not checked"
			}
			printTo(command.OutOrStdout(), "%s/%s %s\n", strings.ToLower(object.GetKind()), object.GetName(), result)
		}
		if invalidCount > 0 {
			return fmt.Errorf("not valid: %d of %d", invalidCount, len(objects))
		}
		return nil
	}
	return command
}

func newConvertCommand(options Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "convert FILE...",
		Short: "Convert Zenith Functions and Knative Services to Functions",
		Long: `Print each Zenith Function and Knative Service as a Function, and other objects unchanged.
Standard error lists the fields that were dropped, differences in behaviour, and the fields that the driver rejects.`,
		Example: "  polyfn convert service.yaml > function.yaml\n  kubectl get ksvc -o yaml | polyfn convert -",
	}
	in, newValidator := newManifestInput(command), addDriverFlag(command, options)
	format := command.Flags().StringP("output", "o", "yaml", "Print as yaml or json")
	command.RunE = func(_ *cobra.Command, args []string) error {
		printer, err := genericclioptions.NewJSONYamlPrintFlags().ToPrinter(*format)
		if err != nil {
			return err
		}
		validator, err := newValidator()
		if err != nil {
			return err
		}
		objects, err := in.loadObjects(args)
		if err != nil {
			return err
		}
		if !convertObjects(command, validator, objects) {
			return newUsageError(command, errors.New("found no Zenith Function or Knative Service to convert"))
		}
		for _, object := range objects {
			if err := printer.PrintObj(object.Unstructured, command.OutOrStdout()); err != nil {
				return err
			}
		}
		return nil
	}
	return command
}

// convertObjects replaces each convertible element of objects with a Function, and reports whether it found any.
func convertObjects(command *cobra.Command, validator *validate.Validator, objects []manifest.Object) (hasConverted bool) {
	for i, object := range objects {
		result, ok := convert.Convert(object.Unstructured)
		if !ok {
			continue
		}
		hasConverted, objects[i].Unstructured = true, result.Function
		printDiagnostic := func(label, text string) {
			printTo(command.ErrOrStderr(), "%s: %s: %s\n", object.GetName(), label, text)
		}
		for _, path := range result.DroppedFields {
			printDiagnostic("not carried", path)
		}
		for _, note := range result.Notes {
			printDiagnostic("note", note)
		}
		fieldErrors, _ := validator.Check(command.Context(), result.Function)
		for _, fieldError := range fieldErrors {
			printDiagnostic("will be refused", validate.FormatError(fieldError))
		}
	}
	return hasConverted
}
