package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

const (
	visibilityLabel      = "networking.knative.dev/visibility"
	autoscalingPrefix    = "autoscaling.knative.dev/"
	defaultContainerPort = int64(8080)
)

func convertKnative(c *conversion) {
	template := c.remainingFields.getObject("spec.template")
	pod, annotations := template.getObject("spec"), template.getObject("metadata.annotations")
	if containers := pod.getObjects("containers"); len(containers) > 0 {
		// With sidecars, the container that declares a port receives the requests.
		servingIndex := max(0, slices.IndexFunc(containers, func(container jsonObject) bool { return container.getField("ports") != nil }))
		c.convertContainer(containers[servingIndex], pod)
	}
	if secrets := pod.getObjects("imagePullSecrets"); len(secrets) > 0 {
		c.spec.setField("source.image.pullSecretName", secrets[0].popFields("name"))
	}
	c.spec.setField("podSecurityContext", pod.popFields("securityContext"))
	c.spec.setField("timeoutSeconds", cmp.Or(popTypedField[int64](pod, "timeoutSeconds"), 300))
	if account := popTypedField[string](pod, "serviceAccountName"); account != "" && account != "default" {
		c.spec.setField("serviceAccountName", account)
		c.addNote("the ServiceAccount %s needs the label polyfn.io/functions=allowed", account)
	}
	pod.dropDefault("enableServiceLinks", false)
	pod.dropDefault("containerConcurrency", int64(0))
	template.popFields("metadata.name")

	c.convertAutoscaling(annotations, pod)
	if annotations["dapr.io/enabled"] == "true" {
		c.enableDapr(annotations["dapr.io/app-id"], cmp.Or(popInteger(annotations, "dapr.io/app-port"), defaultContainerPort))
		delete(annotations, "dapr.io/enabled")
		delete(annotations, "dapr.io/app-id")
	}
	c.spec.setField("labels", template.getObject("metadata.labels").popUserMetadata())
	c.spec.setField("annotations", annotations.popUserMetadata())

	c.remainingFields.dropDefault("spec.traffic", []any{map[string]any{"latestRevision": true, "percent": int64(100)}})
	if c.remainingFields.getField("spec.traffic") != nil {
		c.addNote("Knative's revisions are not converted, so all requests go to this template; `polyfn promote` splits traffic")
	}
	labels := c.remainingFields.getObject("metadata.labels")
	c.setVisibility(labels[visibilityLabel] != "cluster-local")
	delete(labels, visibilityLabel)
}

func (c *conversion) convertContainer(container, pod jsonObject) {
	container.popFields("name")
	c.spec.setField("source.image.name", container.popFields("image"))
	c.spec.setField("env", container.popFields("env"))
	c.spec.setField("envFrom", container.popFields("envFrom"))
	c.spec.setField("containerSecurityContext", container.popFields("securityContext"))
	if len(container.getObject("resources")) > 0 {
		c.spec.setField("resources", container.popFields("resources"))
	}
	container.dropDefault("readinessProbe", map[string]any{"successThreshold": int64(1), "tcpSocket": map[string]any{"port": int64(0)}})
	for _, port := range container.getObjects("ports") {
		port.dropDefault("containerPort", defaultContainerPort)
		port.dropDefault("protocol", "TCP")
		port.dropDefault("name", "http1")
		if port.getField("containerPort") != nil {
			c.addNote("the program must listen on $PORT, which is %d", defaultContainerPort)
		}
	}

	var mounts []any
	for _, mount := range container.getObjects("volumeMounts") {
		for _, volume := range pod.getObjects("volumes") {
			name, _ := volume.getField("name").(string)
			mountsWholeSecret := volume.getField("secret.secretName") != nil && volume.getField("secret.items") == nil && mount.getField("subPath") == nil
			if mountsWholeSecret && name != "" && mount.getField("name") == name {
				mounts = append(mounts, map[string]any{
					"secretName": volume.popFields("name", "secret.secretName"), "mountPath": mount.popFields("name", "readOnly", "mountPath"),
				})
			}
		}
	}
	if mounts != nil {
		c.spec.setField("secretMounts", mounts)
	}
}

func (c *conversion) convertAutoscaling(annotations, pod jsonObject) {
	c.setReplicas(popInteger(annotations, autoscalingPrefix+"min-scale", autoscalingPrefix+"minScale"),
		popInteger(annotations, autoscalingPrefix+"max-scale", autoscalingPrefix+"maxScale"))
	if metric := annotations[autoscalingPrefix+"metric"]; metric != nil && metric != "concurrency" {
		return // The target annotation is not a concurrency.
	}
	delete(annotations, autoscalingPrefix+"metric")
	hardLimit := popTypedField[int64](pod, "containerConcurrency")
	if hardLimit > 0 {
		c.addNote("containerConcurrency became a target for scaling: a replica may receive more than %d concurrent requests", hardLimit)
	}
	if target := cmp.Or(popInteger(annotations, autoscalingPrefix+"target"), hardLimit); target > 0 {
		c.spec.setField("replicas.targetConcurrency", target)
	}
}

// popInteger removes the first of keys whose annotation is an integer, and returns its value or 0.
func popInteger(annotations jsonObject, keys ...string) int64 {
	for _, key := range keys {
		if number, err := strconv.ParseInt(fmt.Sprint(annotations[key]), 10, 32); err == nil {
			delete(annotations, key)
			return number
		}
	}
	return 0
}
