{{- define "gristmill.name" -}}
{{- ternary .Release.Name (printf "%s-gristmill" .Release.Name) (contains "gristmill" .Release.Name) | trunc 48 | trimSuffix "-" -}}
{{- end }}

{{- define "gristmill.host" -}}
{{ include "gristmill.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "gristmill.url" -}}
{{ ternary "http" "https" .Values.tls.plaintext }}://{{ include "gristmill.host" . }}:7447
{{- end }}

{{/* Of every pod of the release. */}}
{{- define "gristmill.labels" -}}
app.kubernetes.io/name: gristmill
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and a role. */}}
{{- define "gristmill.selector" -}}
{{ include "gristmill.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The values of each enabled service, by its role. */}}
{{- define "gristmill.services" -}}
{{- range $role, $values := dict "control-plane" .Values.controlPlane "source-reader" .Values.sourceReader "sink-writer" .Values.sinkWriter "lookup" .Values.lookup "transformer" .Values.transformer "agent" .Values.agent }}
{{- if $values.enabled }}
{{ $role }}: {{ toJson $values }}
{{- end }}
{{- end }}
{{- end }}
