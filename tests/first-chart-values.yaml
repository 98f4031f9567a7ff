# The defaults of the first chart, which `helm upgrade --reuse-values` carries into every later one.
# Never update this file.
machineApiNamespaces: [openshift-machine-api]
warnOnly: false
controllers: []
logLevel: info
listenAddress: 0.0.0.0
fullnameOverride: ''
commonLabels: {}
image:
  repository: machineguard
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []
cluster: {infraId: '', platform: '', region: ''}
scheduling:
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  affinity: {}
  tolerations:
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
webhook:
  replicas: 2
  failurePolicy: Ignore
  timeoutSeconds: 5
  cloudTimeout: 3s
  refreshInterval: 40s
  shutdownDelaySeconds: 5
  port: 8443
  adminPort: 8081
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 512Mi}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
reconciler:
  enabled: true
  replicas: 1
  interval: 5m
  reports: true
  backfill: true
  stuckAfter: 15m
  replaceFailedWorkers: {enabled: false, pause: 10m}
  actuator: {mode: 'off', standbyAfter: 5m}
  orphans: {mode: report, minAge: 1h}
  hostedCleanup: report
  adminPort: 8082
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
certificates:
  mode: selfSigned
  selfSigned: {validityDays: 1825}
  certManager:
    issuerRef: {}
  clientCA: {configMap: '', key: ca.crt}
proxy: {httpProxy: '', httpsProxy: '', noProxy: ''}
trustedCA: {inject: false, configMap: '', key: ca-bundle.crt}
aws:
  webIdentityToken: {enabled: true, audience: openshift}
  readOnlyCredentials:
    secretName: ''
    credentialsRequest: {enabled: false, roleArn: ''}
networkPolicy:
  enabled: true
  metricsFrom: []
monitoring:
  serviceMonitor: {enabled: false, interval: 30s}
  prometheusRule: {enabled: false, runbookUrl: ''}
  labels: {}
global: {}
enabled: true
