# A small stand-in for the OpenReports CRD, with the names and enums of the fields that we write.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.openreports.io
spec:
  group: openreports.io
  names: {kind: Report, plural: reports}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            source: {type: string}
            scope: {type: object, additionalProperties: {type: string}}
            summary: {type: object, additionalProperties: {type: integer}}
            results:
              type: array
              items:
                type: object
                required: [policy]
                properties:
                  source: {type: string}
                  policy: {type: string}
                  rule: {type: string}
                  message: {type: string}
                  result: {type: string, enum: [pass, fail, warn, error, skip]}
                  severity: {type: string, enum: [critical, high, medium, low, info]}
                  properties: {type: object, additionalProperties: {type: string}}
