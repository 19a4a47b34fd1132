# Does each set still compile as its compile-only records say, and do PyPI's newest plugins compute
# in emulation as the ones before did? This needs no GPU.
# The sets that follow PyPI's newest plugins bring each release here within a week.
name: Compile and emulate

on:
  schedule:
    - cron: "29 3 * * 2"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      records: ${{ steps.list.outputs.records }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: list
        name: Find the newest record of each set and list of stages, without --env or the like
        run: |
          records=$(jq --null-input --compact-output '
            [inputs | select(.kind == "compile-only")
              | select(.variant // "JAX 0" | test("^JAX [0-9.]+$")) | {
              set: .set.name,
              started,
              path: input_filename,
              stages: [.stages[] | select(.name != "install" and .status != "skipped").name] | join(",")
            }] | group_by([.set, .stages]) | map(max_by(.started))' results/*/*.json)
          echo "records=$records" >> "$GITHUB_OUTPUT"

  compile:
    needs: list
    if: needs.list.outputs.records != '[]'
    name: ${{ matrix.record.set }}
    strategy:
      fail-fast: false
      matrix:
        record: ${{ fromJSON(needs.list.outputs.records) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Compile the record's stages again, and compare
        env:
          NAME: ${{ matrix.record.set }}
          RECORD: ${{ matrix.record.path }}
          STAGES: ${{ matrix.record.stages }}
        run: |
          mv results "$RUNNER_TEMP"  # So that the name and the artifact find only the new record.
          status=0
          scripts/run wheelproof run "$NAME" --compile-only --stages "$STAGES" || status=$?
          case $status in
            0 | 1) ;;  # A stage that fails may have failed before.
            *) exit "$status" ;;
          esac
          scripts/run wheelproof diff --check "$RUNNER_TEMP/$RECORD" "$NAME"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.record.set }}-${{ strategy.job-index }}
          path: results/${{ matrix.record.set }}
          if-no-files-found: ignore

  emulate:
    name: Emulate ${{ matrix.target }}-latest-${{ matrix.rocm }}, ${{ matrix.suite }}
    strategy:
      fail-fast: false
      matrix:
        target: [gfx1030, gfx1100, gfx1151, gfx1201]  # RDNA 2, 3, 3.5 and 4.
        rocm: [system-rocm, system-rocm10]
        suite: [default, defects]
    env:
      NAME: ${{ matrix.target }}-latest-${{ matrix.rocm }}
      SUITE: ${{ matrix.suite }}
    runs-on: ubuntu-24.04
    timeout-minutes: 130
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Emulate the suite, and compare
        timeout-minutes: 120  # Before the job's own limit, so that the record so far is kept.
        run: scripts/run python .github/emulate_newest.py "$NAME" --suite "$SUITE"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: ${{ env.NAME }}-${{ env.SUITE }}-emulated
          path: results/${{ env.NAME }}
          if-no-files-found: ignore
