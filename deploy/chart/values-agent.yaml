# Agents alone, in a private network's cluster.
controlPlane: {enabled: false}
sourceReader: {enabled: false}
sinkWriter: {enabled: false}
lookup: {enabled: false}
transformer: {enabled: false}

agent:
  enabled: true
  # Such as https://gristmill.example.com.
  server: ""

# env:
#   - {name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}
# workers:
#   envFrom: [{secretRef: {name: local-credentials}}]
#   allowEnv: [ORDERS_DATABASE]
