- id: waypost
  name: waypost
  description: Runs the project's checks, and stops a commit whose tests were bent to make them pass.
  entry: waypost verify
  # Not `python`: the checks would then find the hook's interpreter on PATH, and not the project's.
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
