image:
  # Build it with deploy/Dockerfile, and push it to your registry.
  repository: gristmill
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with the keys `state` (a PostgreSQL URL), `stateKey`, `token` and `workerToken`.
secretName: gristmill

tls:
  # A Secret with `tls.crt`, `tls.key` and `ca.crt`, as cert-manager makes them.
  secretName: gristmill-tls
  # The name in that certificate. By default SERVICE.NAMESPACE.svc.
  name: ""
  # Goes without TLS, where a service mesh encrypts for you.
  plaintext: false

# How long a pod may be silent before others take over its work.
leaseSeconds: 20
# How long the tasks in hand may take when a worker is told to stop.
drainSeconds: 60

# For every pod, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []

controlPlane:
  enabled: true
  # One leads at a time, so more than two add no speed.
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  serviceType: ClusterIP
  # Where a WebHook's endpoint reaches the Service. By default its name within the cluster.
  callbackUrl: ""
  # 0 keeps runs for ever.
  retentionDays: 0

sourceReader:
  enabled: true
  # With `maxReplicas`, the least that the autoscaler keeps.
  replicas: 2
  # 0 turns autoscaling off.
  maxReplicas: 8
  # With `workers.queueScaling`: how many tasks, queued or running, call for one pod. A pod takes 16 at most.
  tasksPerPod: 4
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}

sinkWriter:
  enabled: true
  replicas: 2
  maxReplicas: 8
  tasksPerPod: 4
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}

lookup:
  enabled: true
  # What lets it run notebooks, such as --python=/usr/bin/python3. The image then needs that Python and /bin/sh.
  codeOptions: []
  replicas: 2
  maxReplicas: 4
  tasksPerPod: 12
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

# Runs data flows. A large one runs on all of these pods.
transformer:
  enabled: true
  replicas: 1
  maxReplicas: 4
  tasksPerPod: 1
  # What its flows may hold. Keep the limit at twice this.
  flowMemoryMib: 1024
  # For spills and shuffle files. With a class it is a volume of its own, and else on the node's disk.
  scratchSize: 50Gi
  scratchStorageClass: ""
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}

# A self-hosted integration runtime. See values-agent.yaml.
agent:
  enabled: false
  replicas: 2
  maxReplicas: 0
  tasksPerPod: 4
  # Its name, which only `workers.queueScaling` needs.
  runtime: ""
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  server: ""
  # As for `lookup`.
  codeOptions: []
  # A Secret whose key `key` is from `gristmill runtimes create`.
  keySecretName: gristmill-agent
  # A Secret with `ca.crt`, unless a public issuer has certified the server.
  caSecretName: ""

# For all but the control plane.
workers:
  # The autoscalers' target, in per cent of the CPU request.
  cpuTarget: 75
  # Scales on tasks in place of CPU. It needs KEDA.
  queueScaling:
    enabled: false
    # A Secret whose key `token` is from `gristmill tokens create scaler --role viewer`.
    secretName: gristmill-scaler
    kedaNamespace: keda
  # What definitions may reach: --allow-folder and --allow-env.
  allowFolders: []
  allowEnv: []
  envFrom: []
  volumes: []
  volumeMounts: []
  # For sinks that spool to disk.
  scratchSize: 10Gi
  # The client id of a managed identity that is federated with the workers' service account.
  workloadIdentityClientId: ""

networkPolicy:
  enabled: true
  # Who may call the control plane besides this release's pods. `[]` means nobody else.
  clients:
    - podSelector: {}
