name: Waypost
description: Runs the base's checks on a change, and stops it if tests were bent to make them pass.
branding:
  icon: check-circle
  color: green

inputs:
  token:
    description: Fetches the base, and reads comments and permissions. The checks do not get it.
    default: ${{ github.token }}
  sarif:
    description: A file to write the findings to, as SARIF.
    default: ""
  reviewer:
    description: A reviewer in place of the one that the base configures, or `none`.
    default: ""
  reviewer-command:
    description: A command that reviews instead. It runs in a copy of the base.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false # the checks keep the job's own Python

    # Python's -I keeps the checkout's files off the module path.
    - id: install
      name: Install Waypost
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/waypost-XXXXXX")
        "$PYTHON" -I -m venv "$venv"
        "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        echo "python=$venv/bin/python" >> "$GITHUB_OUTPUT"

    - id: prepare
      name: Find the base and the overrides
      shell: bash
      env:
        WAYPOST_PYTHON: ${{ steps.install.outputs.python }}
        WAYPOST_TOKEN: ${{ inputs.token }}
      run: '"$WAYPOST_PYTHON" -I -m waypost.github_action prepare'

    - id: verify
      name: Review the change
      shell: bash
      env:
        WAYPOST_PYTHON: ${{ steps.install.outputs.python }}
        WAYPOST_REQUEST: ${{ steps.prepare.outputs.request }}
        WAYPOST_SARIF: ${{ inputs.sarif }}
        WAYPOST_REVIEWER: ${{ inputs.reviewer }}
        WAYPOST_REVIEWER_COMMAND: ${{ inputs.reviewer-command }}
        # A check could read these from its parent processes.
        GITHUB_TOKEN: ""
        GH_TOKEN: ""
      run: '"$WAYPOST_PYTHON" -I -m waypost.github_action verify'
