{{/* The CA bundle as a quoted string, without byte order marks and carriage returns. */}}
{{- define "polyfn.caBundle" -}}
{{- $bundle := .Values.caBundle | replace "\ufeff" "" | replace "\r" "" -}}
{{- $certificateCount := regexFindAll "(?m)^-----BEGIN CERTIFICATE-----\\s+[A-Za-z0-9+/=\\s]+-----END CERTIFICATE-----" $bundle -1 | len -}}
{{- if or (eq $certificateCount 0) (ne $certificateCount (regexFindAll "-----BEGIN" $bundle -1 | len)) -}}
{{- fail "caBundle must contain PEM certificates and no other PEM block; pass a file with --set-file caBundle=FILE" -}}
{{- end -}}
{{- toJson $bundle -}}
{{- end -}}

{{/* Non-empty unless polyfn-system exists outside this release, in which case Helm would refuse to adopt it. */}}
{{- define "polyfn.ownsNamespace" -}}
{{- $namespace := lookup "v1" "Namespace" "" "polyfn-system" -}}
{{- if or (not $namespace) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $namespace) .Release.Name) -}}
true
{{- end -}}
{{- end -}}

{{/* Non-empty unless the default Serverless exists. An existing one belongs to the operator and is never modified. */}}
{{- define "polyfn.createsServerless" -}}
{{- $serverless := dict -}}
{{- if .Capabilities.APIVersions.Has "operator.kyma-project.io/v1alpha1/Serverless" -}}
{{- $serverless = lookup "operator.kyma-project.io/v1alpha1" "Serverless" "polyfn-system" "default" -}}
{{- end -}}
{{- $registry := dig "spec" "dockerRegistry" dict $serverless -}}
{{- if not $serverless -}}
true
{{- else if and .Values.registrySecret (not (has .Values.registrySecret (list $registry.externalDockerRegistrySecretName $registry.secretName))) -}}
{{- fail (printf "registrySecret is %q, but the Serverless default exists and does not name it; set its spec.dockerRegistry.externalDockerRegistrySecretName, or unset registrySecret" .Values.registrySecret) -}}
{{- end -}}
{{- end -}}
