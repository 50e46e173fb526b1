{{- range $role, $own := include "gristmill.services" . | fromYaml }}
{{- $values := $.Values }}
{{- $isWorker := ne $role "control-plane" }}
{{- $isAgent := eq $role "agent" }}
{{- $listens := has $role (list "control-plane" "sink-writer" "transformer") }}
{{- $tls := not $values.tls.plaintext }}
{{- $caSecret := ternary $values.agent.caSecretName (ternary $values.tls.secretName "" $tls) $isAgent }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gristmill.name" $ }}-{{ $role }}
  labels: {{- include "gristmill.selector" (list $ $role) | nindent 4 }}
spec:
  {{- if not $own.maxReplicas }}
  replicas: {{ $own.replicas | int }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "gristmill.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gristmill.selector" (list $ $role) | nindent 8 }}
        {{- if and $isWorker $values.workers.workloadIdentityClientId }}
        azure.workload.identity/use: "true"
        {{- end }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "gristmill.name" $ }}-{{ ternary "workers" "control-plane" $isWorker }}
      automountServiceAccountToken: false
      # These would be variables named GRISTMILL_*.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $values.drainSeconds 20 }}
      imagePullSecrets: {{ toJson $values.image.pullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "gristmill.selector" (list $ $role) | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $role }}
          image: {{ printf "%s:%s" $values.image.repository (toString ($values.image.tag | default $.Chart.AppVersion)) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - serve
            - {{ $role }}
            - --probes=0.0.0.0:7448
            - --lease={{ $values.leaseSeconds | int }}
            - --drain={{ $values.drainSeconds | int }}
            {{- if $isAgent }}
            - {{ printf "--server=%s" (required "Set agent.server to the control plane's URL." $own.server) | quote }}
            {{- else if $isWorker }}
            - --server={{ include "gristmill.url" $ }}
            {{- else }}
            - {{ printf "--callback-url=%s" ($own.callbackUrl | default (include "gristmill.url" $)) | quote }}
            {{- with $own.retentionDays }}
            - --retention-days={{ . | int }}
            {{- end }}
            {{- end }}
            {{- if $listens }}
            - --listen=0.0.0.0:7447
            - --advertise=$(POD_IP):7447
            {{- end }}
            {{- if not $tls }}
            - --plaintext
            {{- else if not $isAgent }}
            - {{ printf "--tls-name=%s" ($values.tls.name | default (include "gristmill.host" $)) | quote }}
            {{- end }}
            {{- if $caSecret }}
            - --ca=/run/gristmill/tls/ca.crt
            {{- end }}
            {{- if and $listens $tls }}
            - --tls-cert=/run/gristmill/tls/tls.crt
            - --tls-key=/run/gristmill/tls/tls.key
            {{- end }}
            {{- if $isWorker }}
            - --node=$(POD_NAME)
            {{- range $values.workers.allowFolders }}
            - {{ printf "--allow-folder=%s" . | quote }}
            {{- end }}
            {{- range $values.workers.allowEnv }}
            - {{ printf "--allow-env=%s" . | quote }}
            {{- end }}
            {{- range $own.codeOptions }}
            - {{ . | quote }}
            {{- end }}
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: GRISTMILL_LOG_FORMAT, value: json}
            {{- with $own.flowMemoryMib }}
            - {name: GRISTMILL_FLOW_MEMORY_MIB, value: {{ . | int | quote }}}
            {{- end }}
            {{- $secrets := dict "GRISTMILL_STATE" "state" "GRISTMILL_STATE_KEY" "stateKey" "GRISTMILL_TOKEN" "token" "GRISTMILL_WORKER_TOKEN" "workerToken" }}
            {{- if $isWorker }}
            {{- $secrets = dict "GRISTMILL_TOKEN" (ternary "key" "workerToken" $isAgent) }}
            {{- end }}
            {{- range $variable, $key := $secrets }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: {name: {{ $own.keySecretName | default $values.secretName | quote }}, key: {{ $key }}}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- if $isWorker }}
          envFrom: {{ toJson $values.workers.envFrom }}
          {{- end }}
          ports:
            - {name: probes, containerPort: 7448}
            {{- if $listens }}
            - {name: grpc, containerPort: 7447}
            {{- end }}
          {{- if and (not $isWorker) (semverCompare ">=1.30.0-0" $.Capabilities.KubeVersion.Version) }}
          # It serves until the Service has stopped sending it calls.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
          # A control plane listens once its migrations have run.
          startupProbe: {grpc: {port: 7448, service: live}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {grpc: {port: 7448, service: live}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {grpc: {port: 7448}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if $caSecret }}
            - {name: tls, mountPath: /run/gristmill/tls, readOnly: true}
            {{- end }}
            {{- if $isWorker }}
            - {name: scratch, mountPath: /tmp}
            {{- range $values.workers.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
      volumes:
        {{- if $caSecret }}
        - name: tls
          secret:
            secretName: {{ $caSecret | quote }}
            defaultMode: 288 # 0440
            {{- if not $listens }}
            items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
        {{- end }}
        {{- if $isWorker }}
        {{- $scratch := $own.scratchSize | default $values.workers.scratchSize }}
        - name: scratch
          {{- with $own.scratchStorageClass }}
          ephemeral:
            volumeClaimTemplate:
              spec:
                storageClassName: {{ quote . }}
                accessModes: [ReadWriteOnce]
                resources: {requests: {storage: {{ $scratch }}}}
          {{- else }}
          emptyDir: {sizeLimit: {{ $scratch }}}
          {{- end }}
        {{- range $values.workers.volumes }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
{{- end }}
