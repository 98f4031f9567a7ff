{{- $name := printf "%s-webhook" (include "machineguard.fullname" .) -}}
{{- $component := list . "webhook" -}}
{{- $clientCA := .Values.certificates.clientCA -}}
{{- with .Values.webhook -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "machineguard.metadata" $component | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "machineguard.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "machineguard.labels" $component | nindent 8 }}
      {{- with .podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The delay, and then the time that requests in flight are given.
      terminationGracePeriodSeconds: {{ add .shutdownDelaySeconds 20 }}
      {{- include "machineguard.podSettings" $ | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          # Two replicas on one node are better than one that is pending.
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "machineguard.selector" $component | nindent 14 }}
        {{- end }}
      containers:
        - name: webhook
          {{- include "machineguard.containerSettings" $ | nindent 10 }}
          command: [machineguard]
          args:
            - serve
            - --listen={{ $.Values.listenAddress }}:{{ .port }}
            - --admin-listen={{ $.Values.listenAddress }}:{{ .adminPort }}
            - --tls-cert=/etc/machineguard/tls/tls.crt
            - --tls-key=/etc/machineguard/tls/tls.key
            {{- if $clientCA.configMap }}
            - --tls-client-ca=/etc/machineguard/client-ca/ca.crt
            {{- end }}
            - --cloud-timeout={{ .cloudTimeout }}
            - --refresh-interval={{ .refreshInterval }}
            - --shutdown-delay={{ .shutdownDelaySeconds }}s
            {{- if $.Values.warnOnly }}
            - --warn-only
            {{- end }}
            {{- if $.Values.reconciler.enabled }}
            - --controller=system:serviceaccount:{{ $.Release.Namespace }}:{{ include "machineguard.fullname" $ }}-reconciler
            {{- end }}
            {{- range $.Values.controllers }}
            - {{ printf "--controller=%s" . | quote }}
            {{- end }}
            {{- include "machineguard.cloudArgs" $ | nindent 12 }}
            {{- with .extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            {{- include "machineguard.cloudEnv" $ | nindent 12 }}
            {{- with .extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .port }}}
            - {name: admin, containerPort: {{ .adminPort }}}
          {{- include "machineguard.probes" $ | nindent 10 }}
          resources:
            {{- toYaml .resources | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/machineguard/tls, readOnly: true}
            {{- if $clientCA.configMap }}
            - {name: client-ca, mountPath: /etc/machineguard/client-ca, readOnly: true}
            {{- end }}
            {{- include "machineguard.cloudMounts" $ | trim | nindent 12 }}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "machineguard.tlsSecret" $ }}
            # Not the CA's key.
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
        {{- if $clientCA.configMap }}
        - name: client-ca
          configMap:
            name: {{ $clientCA.configMap | quote }}
            items:
              - {key: {{ $clientCA.key | quote }}, path: ca.crt}
        {{- end }}
        {{- include "machineguard.cloudVolumes" $ | trim | nindent 8 }}
{{- end }}
