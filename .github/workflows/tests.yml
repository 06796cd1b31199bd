name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal --component clippy --component rustfmt
      - run: cargo fmt --all --check
      - run: cargo clippy --workspace --all-targets -- -D warnings
      - run: cargo test --workspace --no-fail-fast
        env:
          # Lets tests change services, accounts and settings. A Windows runner's user is an administrator.
          SALTERN_THROWAWAY_MACHINE: ${{ runner.os == 'Windows' && '1' || '' }}
      - name: launchd, Homebrew, dscl and defaults, as root
        if: ${{ runner.os == 'macOS' && !cancelled() }}
        # Cargo builds as the runner's user, and starts only the tests as root.
        run: cargo test --workspace --test e2e -- macos::real --test-threads 1
        env:
          CARGO_TARGET_AARCH64_APPLE_DARWIN_RUNNER: sudo -n -H env SALTERN_THROWAWAY_MACHINE=1
