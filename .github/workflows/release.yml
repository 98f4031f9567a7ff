# See docs/how-to/release.md. Every step is a script, so that it can be run by hand.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

concurrency:
  group: release-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  REGISTRY: ghcr.io

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Compare the tag with the versions
        run: scripts/release-steps/check-tag "$GITHUB_REF_NAME"
      - name: Refuse a version that is released
        run: scripts/release-steps/check-unpublished
        env:
          GH_TOKEN: ${{ github.token }}

  build:
    needs: check
    strategy:
      # The builds that succeed need not be repeated.
      fail-fast: false
      matrix:
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          # The arm64 Macs have 7 GB of memory, which is too little. This one has 14.
          - {target: aarch64-apple-darwin, runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build
        run: scripts/release-steps/build-portable "binaries/$TARGET" "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.target }}
          path: binaries/${{ matrix.target }}
          if-no-files-found: error
          overwrite: true

  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: "*-*-*" # the targets
          path: binaries
      - name: Pack the archives
        run: |
          for folder in binaries/*; do
            scripts/release-steps/archive dist "$folder" "${folder#*/}"
          done
      - name: List the crates
        run: |
          for folder in binaries/*; do
            scripts/release-steps/sbom dist "${folder#*/}"
          done
      - name: Write the krew manifest
        run: scripts/release-steps/krew-manifest dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: archives
          path: dist
          if-no-files-found: error
          overwrite: true

  try:
    needs: package
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: archives
          path: dist
      - name: Run the archive's programs
        run: scripts/release-steps/try-archive dist "$TARGET"
        env:
          TARGET: ${{ matrix.target }}

  push:
    needs: try
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
      id-token: write # for cosign
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Again, since a job can be re-run without those before it.
      - name: Refuse a version that is released
        run: scripts/release-steps/check-unpublished
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: archives
          path: dist
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - name: Log in to the registry
        run: scripts/release-steps/log-in "$GITHUB_ACTOR" <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - name: Push and sign the image and the chart
        run: |
          image=$(scripts/release-steps/push-image dist)
          scripts/release-steps/package-chart dist "$image"
          chart=$(scripts/release-steps/push-chart dist)
          scripts/release-steps/sign-pushed "$image" "$chart"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: chart
          path: dist/*.tgz
          if-no-files-found: error
          overwrite: true

  publish:
    needs: push
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      id-token: write # for cosign
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: "{archives,chart}"
          merge-multiple: true
          path: dist
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - name: Write the checksums
        run: scripts/release-steps/checksums dist
      - name: Sign the checksums
        run: scripts/release-steps/sign-checksums dist
      - name: Publish the release
        run: scripts/release-steps/publish dist
        env:
          GH_TOKEN: ${{ github.token }}
