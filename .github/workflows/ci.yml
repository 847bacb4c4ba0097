name: CI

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
  # What assumes no particular system. docs/platforms.md says what that leaves out.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        # 20 uses the SQLite fallback, and 24 has node:sqlite.
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci --no-audit --no-fund
      - run: npm run test:portable
      - name: Open what earlier versions wrote
        # Those stores hold POSIX paths.
        if: runner.os != 'Windows'
        run: npx mocha test/stable/fixtures.test.ts
      - run: npm run package:extension

  # All of .ci/run but the tests against real programs, which it installs from Debian's packages.
  linux:
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - name: Install the sandbox, and let it make namespaces
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap socat
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm ci --no-audit --no-fund
      - run: npm run check
      - run: npm run proto:check
      - run: npm test
      - run: npm run test:stress
      - run: npm run test:soak
