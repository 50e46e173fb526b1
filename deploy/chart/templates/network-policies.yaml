{{- /* Only ingress is limited: the stores that workers dial are known to the factories alone. */}}
{{- if .Values.networkPolicy.enabled }}
{{- range $role, $own := include "gristmill.services" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "gristmill.name" $ }}-{{ $role }}
  labels: {{- include "gristmill.selector" (list $ $role) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "gristmill.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress]
  {{- if eq $role "control-plane" }}
  ingress:
    - ports: [{port: 7447}]
      from:
        - podSelector:
            matchLabels: {{- include "gristmill.labels" $ | nindent 14 }}
        {{- range $.Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
        {{- if $.Values.workers.queueScaling.enabled }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Values.workers.queueScaling.kedaNamespace }}}
        {{- end }}
  {{- else if has $role (list "sink-writer" "transformer") }}
  ingress:
    - ports: [{port: 7447}]
      from:
        - podSelector:
            matchLabels: {{- include "gristmill.selector" (list $ (ternary $role "source-reader" (eq $role "transformer"))) | nindent 14 }}
  {{- end }}
{{- end }}
{{- end }}
