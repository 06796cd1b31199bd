name: release

# A tag publishes. A run by hand only builds and tests, and keeps the files as artifacts.
on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { target: x86_64-linux, triple: x86_64-unknown-linux-gnu, os: ubuntu-24.04 }
          - { target: aarch64-linux, triple: aarch64-unknown-linux-gnu, os: ubuntu-24.04-arm }
          - { target: x86_64-windows, triple: x86_64-pc-windows-gnu, os: ubuntu-24.04 }
          - { target: aarch64-macos, triple: aarch64-apple-darwin, os: macos-latest }
          - { target: x86_64-macos, triple: x86_64-apple-darwin, os: macos-latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install stable --profile minimal --target ${{ matrix.triple }}
      - if: endsWith(matrix.target, '-linux')
        run: sudo apt-get update -q && sudo apt-get install -y -q rpm libnss-extrausers
      - if: endsWith(matrix.target, '-windows')
        run: sudo apt-get update -q && sudo apt-get install -y -q gcc-mingw-w64-x86-64
      - run: packaging/build --target ${{ matrix.target }} dist
      - if: endsWith(matrix.target, '-linux')
        run: sudo packaging/test target/${{ matrix.triple }}/dist/saltern
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/saltern*
          if-no-files-found: error

  try:
    needs: build
    strategy:
      matrix:
        include:
          - { target: x86_64-linux, os: ubuntu-24.04 }
          - { target: aarch64-linux, os: ubuntu-24.04-arm }
          - { target: x86_64-windows, os: windows-latest }
          - { target: aarch64-macos, os: macos-latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.target }}
      - if: runner.os == 'Windows'
        run: 7z e saltern-*.zip -obin -r saltern.exe
      - if: runner.os != 'Windows'
        run: tar -xzf saltern-*.tar.gz --strip-components 1
      - run: bin/saltern call --local --root-dir root test.ping

  publish:
    needs: try
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Write the install script, the formula and the sums
        run: |
          home=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          packaging/release dist "$home" "$home/releases/download/$GITHUB_REF_NAME"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes \
            --prerelease=${{ contains(github.ref_name, '-') }}
