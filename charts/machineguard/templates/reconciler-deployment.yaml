{{- $name := printf "%s-reconciler" (include "machineguard.fullname" .) -}}
{{- $component := list . "reconciler" -}}
{{- with .Values.reconciler -}}
{{- if .enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "machineguard.metadata" $component | nindent 2 }}
spec:
  replicas: {{ .replicas }}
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
      {{- include "machineguard.podSettings" $ | nindent 6 }}
      containers:
        - name: reconciler
          {{- include "machineguard.containerSettings" $ | nindent 10 }}
          command: [machineguard-reconciler]
          args:
            - --admin-listen={{ $.Values.listenAddress }}:{{ .adminPort }}
            - --lease-namespace={{ $.Release.Namespace }}
            - --lease-name={{ $name }}
            - --interval={{ .interval }}
            - --reports={{ .reports }}
            - --backfill={{ .backfill }}
            - --inspect-pods={{ dig "inspectPods" true . }}
            - --stuck-after={{ .stuckAfter }}
            {{- if .replaceFailedWorkers.enabled }}
            - --replace-failed-workers
            - --replace-pause={{ .replaceFailedWorkers.pause }}
            {{- end }}
            {{- if dig "protectImages" "enabled" false . }}
            - --protect-images
            {{- with include "machineguard.protectionSecret" $ }}
            - {{ printf "--protect-credentials-secret=%s" . | quote }}
            {{- end }}
            {{- end }}
            - --actuator={{ .actuator.mode }}
            - --standby-after={{ .actuator.standbyAfter }}
            - --orphans={{ .orphans.mode }}
            - --orphan-min-age={{ .orphans.minAge }}
            - --hosted-cleanup={{ .hostedCleanup }}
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
            - {name: admin, containerPort: {{ .adminPort }}}
          {{- include "machineguard.probes" $ | nindent 10 }}
          resources:
            {{- toYaml .resources | nindent 12 }}
          {{- with include "machineguard.cloudMounts" $ | trim }}
          volumeMounts:
            {{- . | nindent 12 }}
          {{- end }}
      {{- with include "machineguard.cloudVolumes" $ | trim }}
      volumes:
        {{- . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
