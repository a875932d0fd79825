name: Confer review
description: Reviews a pull request with the models of your choice, and comments on its lines.
branding: {icon: message-square, color: blue}

inputs:
  token:
    description: Posts the comments, and so needs the right to write to pull requests.
    default: ${{ github.token }}
  models:
    description: The model, or several with commas between them. By default, the best that your keys reach.
    default: ""
  fail-on:
    description: Fails the job while a finding of this severity or worse is open (critical, high, medium or low).
    default: ""
  prompt:
    description: What to look for.
    default: ""
  arguments:
    description: More options or paths for `confer review`, separated by white space.
    default: ""

runs:
  using: composite
  steps:
    - name: Install Confer
      shell: bash
      run: '"$GITHUB_ACTION_PATH/run-server.sh" --version'
    - name: Review
      shell: bash
      env: # through variables, so that no input is read as shell
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_MODELS: ${{ inputs.models }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        set -f # a glob among the arguments is Confer's to expand
        exec "$GITHUB_ACTION_PATH/run-server.sh" review --post \
          ${INPUT_MODELS:+"--models=$INPUT_MODELS"} \
          ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"} \
          ${INPUT_PROMPT:+"--prompt=$INPUT_PROMPT"} \
          $INPUT_ARGUMENTS
