package build_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/polyfn/polyfn/api/operator/v1alpha1"
	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/driver"
	"github.com/polyfn/polyfn/core/platform/trust"
	"github.com/polyfn/polyfn/test/buildtest"
	"github.com/polyfn/polyfn/test/gitserver"
	"github.com/polyfn/polyfn/test/mirror"
)

func TestBuild_RegistryWithPrivateCASucceedsOnceBundleIsSet(t *testing.T) {
	t.Parallel()
	handlerTemplate := buildtest.NewInlineTemplate(v1alpha2.NodeJS26, "1", "")
	for name, configureFixture := range map[string]func(f *serviceFixture, address string) driver.Template{
		"base image": func(f *serviceFixture, address string) driver.Template {
			f.Placement.Settings.Images[v1alpha2.NodeJS26] = v1alpha1.RuntimeImages{Image: address + "/private:1"}
			return handlerTemplate
		},
		"source.image": func(_ *serviceFixture, address string) driver.Template {
			return driver.Template{Source: v1alpha2.Source{Image: &v1alpha2.ImageSource{Name: address + "/private:1"}}}
		},
		"external registry": func(f *serviceFixture, address string) driver.Template {
			f.Objects.Store("external", map[string][]byte{"registryAddress": []byte(address + "/team"), "username": []byte("user"), "password": []byte("password")})
			f.Placement.Settings.Registry = driver.RegistrySettings{SecretName: "external"}
			return handlerTemplate
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, registry := newServiceFixture(t), newExternalRegistry()
			f.upstreamAddress = f.startServer(registry.ServeHTTP)
			f.pushBase("private:1", runtime.GOARCH)
			url, certificate := mirror.ServeTLS(t, buildtest.LoopbackHost, registry)
			template, service := configureFixture(f, strings.TrimPrefix(url, "https://")), f.startService()

			_, err := f.TryBuild(service, template)
			require.ErrorContains(t, err, "spec.build.caBundleConfigMapName")

			f.Placement.Settings.CABundle += certificate
			assert.Contains(t, f.Build(service, template, buildtest.AcceptAny).Image, "@sha256:")
		})
	}
}

func TestInstall_GitDependencyTrustsPublicRootsAndBundle(t *testing.T) {
	t.Parallel()
	f := newServiceFixture(t)
	f.Git.Commit(map[string]string{"package.json": `{"name": "private", "version": "1.0.0"}`, "index.js": "module.exports = 'from git'"})
	url := strings.Replace(f.Git.HTTPS, "https://", "git+https://"+gitserver.Username+":"+gitserver.Password+"@", 1)
	sizeCheckScript := fmt.Sprintf("test $(wc -c < $GIT_SSL_CAINFO) -eq %d", len(trust.AddPublicRoots(f.Placement.Settings.CABundle)))
	manifest := fmt.Sprintf(`{"dependencies": {"private": %q}, "scripts": {"postinstall": %q}}`, url, sizeCheckScript)
	service := f.startService()
	artifact := f.Build(service, buildtest.NewInlineTemplate(v1alpha2.NodeJS26, "console.log(require('private'))", manifest))
	assert.Equal(t, "from git", f.RunHandler(v1alpha2.NodeJS26, f.unpackArtifact(service, artifact)))
}
