# A tag such as v0.2.0 makes a draft release with the archives and the chart, and pushes the image.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      matrix:
        # The oldest Ubuntu, since a binary needs at least the glibc that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --locked --release --package gristmill
      - name: Check the version, and run the main job
        run: |
          test "$(target/release/gristmill --version)" = "gristmill ${GITHUB_REF_NAME#v}"
          target/release/gristmill run examples/orders LoadOrders --state target/state.db
      - run: deploy/archive target/release/gristmill${{ runner.os == 'Windows' && '.exe' || '' }} target/dist
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: target/dist
      - if: runner.os == 'Linux'
        name: Build the image
        run: |
          deploy/image-root target/release/gristmill target/image
          docker build --file deploy/Dockerfile --build-arg ROOT=prebuilt --tag "gristmill:$RUNNER_ARCH" target/image
          docker run --rm "gristmill:$RUNNER_ARCH" --version
          docker save --output "target/$RUNNER_ARCH.tar" "gristmill:$RUNNER_ARCH"
      - if: runner.os == 'Linux'
        uses: actions/upload-artifact@v4
        with:
          name: image-${{ runner.arch }}
          path: target/${{ runner.arch }}.tar

  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # A variable of the repository: the host of the registry that takes this workflow's token.
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: target/built
          merge-multiple: true
      - name: Push the image, and pack the chart for it
        run: |
          version=${GITHUB_REF_NAME#v} image=${REGISTRY:?Set the variable REGISTRY}/${GITHUB_REPOSITORY,,}
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in X64 ARM64; do
            docker load --input "target/built/$arch.tar" && rm "target/built/$arch.tar"
            docker tag "gristmill:$arch" "$image:$version-$arch"
            docker push "$image:$version-$arch"
          done
          docker manifest create "$image:$version" "$image:$version-X64" "$image:$version-ARM64"
          docker manifest push "$image:$version"
          sed --in-place "s|^  repository: gristmill$|  repository: $image|" deploy/chart/values.yaml
          helm package deploy/chart --version "$version" --app-version "$version" --destination target/built
      - name: Draft the release
        working-directory: target/built
        run: |
          sha256sum ./* >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file ../../CHANGELOG.md ./* ../SHA256SUMS
