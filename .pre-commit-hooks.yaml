- id: confer-review
  name: Confer review
  description: Has a model review the staged change, and stops the commit at a serious finding.
  # The level is here and not in `args`, which a user's own would replace. A later --fail-on wins.
  entry: confer review --staged --fail-on high
  language: python
  pass_filenames: false
  always_run: true # a commit that only deletes files is a change too
  verbose: true # or the lesser findings of a review that passes would be paid for and never seen
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
