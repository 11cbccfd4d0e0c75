package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/client"
)

func newRouteCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "route", Aliases: []string{"routes"}, Short: "List, set and delete public URLs",
		// Without RunE, cobra prints help and exits 0 for an unknown subcommand.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newRouteListCommand(), newRouteSetCommand(), newRouteDeleteCommand())
	return command
}

func newRouteListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List public URLs and stages", Args: requireArgCount(0, 0)}
	selection, format := newSelectionFlags(command), newRecordFormat(command)
	setClusterAction(command, func(ctx context.Context, s *session, _ []string) error {
		functions, err := s.List(ctx, selection.buildQuery(s))
		if err != nil {
			return err
		}
		routes := []client.Route{}
		for _, function := range functions {
			routes = append(routes, function.Routes()...)
		}
		if len(routes) == 0 && format.isTable() {
			printTo(command.ErrOrStderr(), "No routes found %s.\n", selection.describeNamespace(s))
			return nil
		}
		rows := [][]string{{"NAMESPACE", "FUNCTION", "STAGE", "URL", "METHODS", "AUTH", "TRAFFIC"}}
		for _, r := range routes {
			rows = append(rows, []string{
				r.Namespace, r.Function, formatOptional(r.Stage), formatOptional(r.URL), cmp.Or(strings.Join(r.Methods, ","), "*"),
				formatOptional(string(r.Auth)), formatOptional(formatTraffic(r.Traffic)),
			})
		}
		for i, row := range rows {
			if !selection.allNamespaces {
				rows[i] = row[1:]
			}
		}
		return format.printRecords(command.OutOrStdout(), routes, rows)
	})
	command.ValidArgsFunction = cobra.NoFileCompletions
	return command
}

func newRouteSetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "set NAME",
		Short: "Give a Function a public URL, or change it",
		Long:  "Only the fields whose flags are set are changed. A new route requires a generated API key, which is in the Function's Secret.",
		Example: `  polyfn route set hello
  polyfn route set orders --path /orders --methods GET,POST --cors https://shop.example.com
  polyfn route set orders --auth jwt --issuer https://login.example.com --audience orders`,
		Args: requireArgCount(1, 1),
	}
	var (
		mutation, flags = newMutation(command), command.Flags()
		flagValues      = v1alpha2.HTTP{Auth: &v1alpha2.Auth{}, CORS: &v1alpha2.CORS{}}
	)
	flags.StringVar(&flagValues.Path, "path", "", "Path to use instead of the Function's name; empty for the default")
	flags.StringSliceVar(&flagValues.Methods, "methods", nil, "HTTP methods to allow; empty for all")
	flags.StringVar((*string)(&flagValues.Auth.Type), "auth", "", "Authentication type: apiKey, basic, jwt or none")
	flags.StringVar(&flagValues.Auth.SecretName, "secret", "", "Secret with API keys or passwords, by caller")
	flags.StringVar(&flagValues.Auth.Issuer, "issuer", "", "OpenID Connect provider that signs the tokens")
	flags.StringSliceVar(&flagValues.Auth.Audiences, "audience", nil, "Accepted audiences; a token must have at least one")
	flags.StringSliceVar(&flagValues.Auth.ClientIDs, "client-id", nil, "Accepted client_id values for tokens that have no aud claim")
	flags.StringSliceVar(&flagValues.CORS.AllowOrigins, "cors", nil, "Allowed CORS origins; empty for none")
	registerFlagCompletion(command, "auth", newFixedCompletion(v1alpha2.AuthAPIKey, v1alpha2.AuthBasic, v1alpha2.AuthJWT, v1alpha2.AuthNone))
	setClusterAction(command, func(ctx context.Context, s *session, args []string) error {
		change, err := mutation.selectClient(s).SetRoute(ctx, s.buildKey(args[0]), func(http *v1alpha2.HTTP) { mergeRoute(http, flagValues, flags.Changed) })
		if err != nil {
			return err
		}
		return mutation.reportChange(ctx, s, change, "routed")
	})
	return command
}

func mergeRoute(http *v1alpha2.HTTP, flagValues v1alpha2.HTTP, isFlagSet func(flag string) bool) {
	if isFlagSet("path") {
		if http.Path = flagValues.Path; http.Path != "" {
			http.Path = "/" + strings.TrimPrefix(http.Path, "/")
		}
	}
	if isFlagSet("methods") {
		http.Methods = strings.Fields(strings.ToUpper(strings.Join(flagValues.Methods, " ")))
	}
	if isFlagSet("cors") {
		http.CORS = cmp.Or(http.CORS, &v1alpha2.CORS{})
		if http.CORS.AllowOrigins = flagValues.CORS.AllowOrigins; len(flagValues.CORS.AllowOrigins) == 0 {
			http.CORS = nil
		}
	}

	auth := cmp.Or(http.Auth, &v1alpha2.Auth{Type: v1alpha2.AuthAPIKey})
	if isFlagSet("auth") && flagValues.Auth.Type != auth.Type {
		auth = &v1alpha2.Auth{Type: flagValues.Auth.Type}
		http.Auth = auth
	}
	if isFlagSet("secret") {
		http.Auth, auth.SecretName = auth, flagValues.Auth.SecretName
	}
	if isFlagSet("issuer") {
		http.Auth, auth.Issuer = auth, flagValues.Auth.Issuer
	}
	if isFlagSet("audience") {
		http.Auth, auth.Audiences = auth, flagValues.Auth.Audiences
	}
	if isFlagSet("client-id") {
		http.Auth, auth.ClientIDs = auth, flagValues.Auth.ClientIDs
	}
}

func newRouteDeleteCommand() *cobra.Command {
	command := &cobra.Command{Use: "delete NAME", Short: "Delete a Function's public URL, or one stage", Args: requireArgCount(1, 1)}
	mutation := newMutation(command)
	stage := command.Flags().String("stage", "", "Delete only this stage")
	setClusterAction(command, func(ctx context.Context, s *session, args []string) (err error) {
		var change client.Change
		outcome := "is no longer public"
		if command.Flags().Changed("stage") {
			outcome = fmt.Sprintf("no longer has stage %s", *stage)
			change, err = mutation.selectClient(s).DeleteStage(ctx, s.buildKey(args[0]), *stage)
		} else {
			change, err = mutation.selectClient(s).DeleteRoute(ctx, s.buildKey(args[0]))
		}
		if err != nil {
			return err
		}
		return mutation.reportChange(ctx, s, change, outcome)
	})
	return command
}
