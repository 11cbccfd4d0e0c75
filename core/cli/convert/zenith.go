package convert

import (
	"cmp"

	"github.com/polyfn/polyfn/api/serverless/v1alpha2"
	"github.com/polyfn/polyfn/core/cli/manifest"
)

func convertZenith(c *conversion) {
	spec := c.remainingFields.getObject("spec")
	url := popTypedField[string](spec, "gitRepo")
	c.spec.setField("runtime", string(v1alpha2.Buildpacks))
	c.spec.setField("source.gitRepository.url", url)
	c.spec.setField("source.gitRepository.reference", cmp.Or(popTypedField[string](spec, "gitRevision"), "main"))
	if secret := popTypedField[string](spec, "gitAuthSecretName"); secret != "" {
		c.spec.setField("source.gitRepository.auth", map[string]any{"type": manifest.GitAuthType(url), "secretName": secret})
	}

	c.spec.setField("env", spec.popFields("deploy.env"))
	c.spec.setField("envFrom", spec.popFields("deploy.envFrom"))
	c.spec.setField("eventing", spec.popFields("eventing"))
	if popTypedField[bool](spec, "deploy.dapr.enabled") {
		c.enableDapr(spec.popFields("deploy.dapr.appID"), spec.popFields("deploy.dapr.appPort"))
	}
	spec.popFields("deploy.dapr.appID", "deploy.dapr.appPort") // Zenith requires these fields even if Dapr is disabled.
	c.setReplicas(popTypedField[int64](spec, "deploy.scale.minScale"), popTypedField[int64](spec, "deploy.scale.maxScale"))
	c.setVisibility(popTypedField[string](spec, "deploy.visibility") == "external")

	spec.dropDefault("observability.tracing.enabled", false)
	if spec.getField("build") != nil {
		c.addNote("images are pushed to the registry configured in the Serverless, instead of spec.build")
	}
	if spec.getField("observability.tracing.enabled") != nil {
		c.addNote("traces are sent to the collector configured in the Serverless, instead of spec.observability")
	}
}
