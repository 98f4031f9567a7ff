# Not `language: rust`, which cannot install from a virtual workspace and would compile the AWS SDK.
# Both are serial because `check` compares the files with each other.
- id: machineguard
  name: machineguard
  description: Check OpenShift Machine manifests with the released binary, which it downloads once
  language: script
  entry: scripts/pre-commit-hook
  args: [--offline]
  files: \.(ya?ml|json)$
  require_serial: true

- id: machineguard-system
  name: machineguard
  description: Check OpenShift Machine manifests with the machineguard that is on PATH
  language: system
  entry: machineguard check
  args: [--offline]
  files: \.(ya?ml|json)$
  require_serial: true
