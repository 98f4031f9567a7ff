{{- $protection := dig "protectImages" dict .Values.reconciler -}}
{{- if and .Values.reconciler.enabled $protection.enabled $protection.credentialsRequest -}}
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: {{ include "machineguard.fullname" . }}-aws-protect-images
  # In the operator's own namespace, a failing request would block the cluster's upgrades.
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "machineguard.labels" (list . "credentials") | nindent 4 }}
spec:
  # Beside the Machine API's own Secret, so even passthrough mode shows us no key that is new.
  secretRef:
    name: {{ include "machineguard.protectionSecret" . | quote }}
    namespace: {{ first .Values.machineApiNamespaces | quote }}
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    statementEntries:
      - effect: Allow
        resource: "*"
        action:
          - ec2:DescribeImages
      - effect: Allow
        resource: "arn:*:ec2:*::image/*"
        action:
          - ec2:CreateTags
          - ec2:DeleteTags
          - ec2:DisableImageDeregistrationProtection
          - ec2:EnableImageDeregistrationProtection
{{- end }}
