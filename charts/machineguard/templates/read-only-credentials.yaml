{{- with .Values.aws.readOnlyCredentials.credentialsRequest -}}
{{- if .enabled -}}
{{- $name := include "machineguard.fullname" $ -}}
apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: {{ $name }}-aws-read-only
  namespace: openshift-cloud-credential-operator
  labels:
    {{- include "machineguard.labels" (list $ "credentials") | nindent 4 }}
spec:
  secretRef:
    name: {{ include "machineguard.readOnlySecret" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
  serviceAccountNames: [{{ $name }}-webhook{{ if $.Values.reconciler.enabled }}, {{ $name }}-reconciler{{ end }}]
  {{- if .roleArn }}
  cloudTokenPath: {{ include "machineguard.tokenPath" $ }}/token
  {{- end }}
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    {{- with .roleArn }}
    stsIAMRoleARN: {{ . | quote }}
    {{- end }}
    statementEntries:
      - effect: Allow
        resource: "*"
        action:
          - ec2:DescribeCapacityReservations
          - ec2:DescribeInstanceTypeOfferings
          - ec2:DescribeInstanceTypes
          - ec2:DescribeKeyPairs
          - ec2:DescribePlacementGroups
          - iam:GetInstanceProfile
          - kms:DescribeKey
{{- end }}
{{- end }}
