// Package config embeds the manifests that install Polyfn.
package config

import "embed"

// FS holds the kustomize base.
//
//go:embed *.yaml components crd policy rbac system
var FS embed.FS
