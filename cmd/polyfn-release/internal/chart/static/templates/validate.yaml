{{- if not .Values.image -}}
{{- fail "image is required: pass --set image=IMAGE, as pushed by make image" -}}
{{- end -}}
{{- if and .Values.storageClass .Values.ephemeralRegistry -}}
{{- fail "storageClass and ephemeralRegistry are mutually exclusive" -}}
{{- end -}}
