{{- $queues := .Values.workers.queueScaling }}
{{- if $queues.enabled }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ include "gristmill.name" . }}
  labels: {{- include "gristmill.labels" . | nindent 4 }}
spec:
  secretTargetRef:
    - {parameter: token, name: {{ quote $queues.secretName }}, key: token}
{{- end }}
{{- range $role, $own := include "gristmill.services" . | fromYaml }}
{{- $name := printf "%s-%s" (include "gristmill.name" $) $role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "gristmill.selector" (list $ $role) | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "gristmill.selector" (list $ $role) | nindent 6 }}
{{- if and $own.maxReplicas $queues.enabled (ne $role "control-plane") }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels: {{- include "gristmill.selector" (list $ $role) | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ $own.replicas | int }}
  maxReplicaCount: {{ max $own.replicas $own.maxReplicas }}
  triggers:
    - type: metrics-api
      authenticationRef: {name: {{ include "gristmill.name" $ }}}
      metadata:
        {{- if eq $role "agent" }}
        url: {{ printf "%s/tasks?runtime=%s" (trimSuffix "/" $own.server) (required "Set agent.runtime to its name." $own.runtime | urlquery) | quote }}
        {{- else }}
        url: {{ include "gristmill.url" $ }}/tasks
        {{- end }}
        valueLocation: {{ $role }}
        targetValue: {{ $own.tasksPerPod | toString | quote }}
        authMode: bearer
{{- else if $own.maxReplicas }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{- include "gristmill.selector" (list $ $role) | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $own.replicas | int }}
  maxReplicas: {{ max $own.replicas $own.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $.Values.workers.cpuTarget | int }}}
{{- end }}
{{- end }}
