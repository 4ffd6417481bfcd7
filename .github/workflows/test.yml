name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # Ubuntu's keys are older than Debian 13, and its Chromium is a snap.
      - name: Take Debian's archive keys, and the runner's Chromium
        run: |
          docker run --rm debian:13 cat /usr/share/keyrings/debian-archive-keyring.gpg >"$RUNNER_TEMP/keyring.gpg"
          make lab-tools
          sudo cp --remove-destination "$RUNNER_TEMP/keyring.gpg" /usr/share/keyrings/debian-archive-keyring.gpg
          chromium --version

      - run: make test

      - name: Keep the journals of the tests that failed
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: journals
          path: molecule/.journals
          include-hidden-files: true
