confer:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  inherit: {default: false}
  needs: []
  interruptible: true
  resource_group: confer-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
  script:
    - folder=$(mktemp -d)
    - git clone --quiet --depth 1 https://github.com/OWNER/confer "$folder"
    - $folder/run-server.sh review --post
