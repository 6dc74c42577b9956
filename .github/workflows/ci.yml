name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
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
          - { target: aarch64-apple-darwin, os: macos-14 }
          - { target: x86_64-apple-darwin, os: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, os: windows-2022 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: rustup target add ${{ matrix.target }}
      - if: endsWith(matrix.target, 'musl')
        run: pipx install cargo-zigbuild && pip install --break-system-packages ziglang
      - run: npm ci --ignore-scripts
      - run: node node_modules/@napi-rs/cli/dist/cli.js build --platform --release --js binding.cjs --target ${{ matrix.target }} ${{ matrix.flags }}
      - name: Load the addon
        if: ${{ !endsWith(matrix.target, 'musl') }}
        run: node -p "require('./binding.cjs').version()"
      - name: Load the addon on Alpine
        if: endsWith(matrix.target, 'musl')
        run: docker run --rm -v "$PWD:/package" -w /package node:24-alpine node -p "require('./binding.cjs').version()"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.node"
          if-no-files-found: error

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, build]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - name: Publish the platform packages, then the main one
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        shell: bash
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          node npm/pack.mjs | xargs -n 1 npm publish --access public
