name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The seam rests on Pi's internals, so a change there should fail here before users meet it.
  newest-pi:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - run: npm ci
      - run: npm install --no-save @earendil-works/pi-ai@latest @earendil-works/pi-coding-agent@latest @earendil-works/pi-tui@latest
      - run: npm test && npm run test:slow

  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - run: .ci/run

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # napi's cross toolchain links against glibc 2.17.
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-24.04, flags: --use-napi-cross }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-24.04-arm, flags: --use-napi-cross }
          - { target: x86_64-unknown-linux-musl, os: ubuntu-24.04, flags: --cross-compile }
          - { target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm, flags: --cross-compile }
          - { target: aarch64-apple-darwin, os: macos-15 }
          - { target: x86_64-apple-darwin, os: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, os: windows-2022 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - run: rustup target add ${{ matrix.target }}
      - if: endsWith(matrix.target, 'musl')
        run: pipx install cargo-zigbuild && pip install --break-system-packages ziglang
      - run: npm ci --ignore-scripts
      - run: node node_modules/@napi-rs/cli/dist/cli.js build --platform --release --js binding.cjs --target ${{ matrix.target }} ${{ matrix.flags }}
        env:
          CARGO_PROFILE_RELEASE_LTO: "true"
          # A stripped library can fail to load on macOS (rust-lang/rust#157750).
          CARGO_PROFILE_RELEASE_STRIP: ${{ contains(matrix.target, 'apple') && 'none' || 'symbols' }}
      - name: Compact a session in real Pi
        if: ${{ !endsWith(matrix.target, 'musl') }}
        run: node --test __test__/platform.test.ts
      - name: Compact a session in real Pi, on Alpine
        if: endsWith(matrix.target, 'musl')
        run: docker run --rm -v "$PWD:/package" -w /package node:24-alpine node --test __test__/platform.test.ts
      - uses: actions/upload-artifact@v7
        with:
          name: addon-${{ matrix.target }}
          path: "*.node"
          if-no-files-found: error

  pack:
    needs: [test, build]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - uses: actions/download-artifact@v8
        with: { pattern: addon-*, merge-multiple: true }
      - run: npm ci --ignore-scripts
      - run: node npm/pack.mjs
      - uses: actions/upload-artifact@v7
        with:
          name: tarballs
          path: dist/*.tgz
          if-no-files-found: error

  # npm trusts this file by its name, so there is no token: see docs/releasing.md.
  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24 }
      - uses: actions/download-artifact@v8
        with: { name: tarballs, path: dist }
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - run: node npm/publish.mjs
        env: { NPM_CONFIG_PROVENANCE: "true" }
