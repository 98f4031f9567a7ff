name: machineguard check
description: Check OpenShift Machine manifests, and annotate the lines that would be denied
inputs:
  paths:
    description: The files and folders to check, one to a line
    required: true
  inventory:
    description: An inventory file to answer from, in place of the cloud
    default: ""
  policies:
    description: Files and folders of MachinePolicies to apply, one to a line
    default: ""
  strict:
    description: Whether to fail when something could not be checked
    default: "false"
  args:
    description: More arguments for `machineguard check`, one to a line
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_INVENTORY: ${{ inputs.inventory }}
        INPUT_POLICIES: ${{ inputs.policies }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ARGS: ${{ inputs.args }}
