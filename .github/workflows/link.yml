# Do AMD's sets still install and link? This needs no GPU. These two targets cover every AMD file.
name: Link AMD's sets

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  link:
    uses: ./.github/workflows/sessions.yml
    with:
      targets: gfx1151 gfx942
      on-gpu: false
