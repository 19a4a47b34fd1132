# Runs on self-hosted machines, so it has no pull request trigger, and sessions.yml checks out main.
# The repository variable GPU_TARGETS names the targets that have a runner: "gfx1151 cuda", say.
name: Test on GPUs

on:
  schedule:
    - cron: "43 2 * * 6"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    if: vars.GPU_TARGETS != '' && github.ref == 'refs/heads/main'
    uses: ./.github/workflows/sessions.yml
    with:
      targets: ${{ vars.GPU_TARGETS }}
      on-gpu: true
