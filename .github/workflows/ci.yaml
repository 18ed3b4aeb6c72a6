name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # a test runs the released code
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: requirements.lock
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  image:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-24.04
    concurrency: image
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}

      # A new digest starts a run, so a commit that leaves the code alone must leave the image alone.
      - name: Build and push, unless this code has an image
        run: |
          name="ghcr.io/${GITHUB_REPOSITORY,,}"
          tag=$(git ls-tree HEAD components feature_repo pipelines src pyproject.toml requirements.lock \
            infra/Dockerfile infra/install-torch.sh | sha256sum | cut -c 1-16)
          if ! docker manifest inspect "$name:$tag" > /dev/null; then
            make image IMAGE="$name:$tag"
            docker push "$name:$tag"
          fi
          digest=$(docker buildx imagetools inspect "$name:$tag" --format '{{json .Manifest}}' | jq -r .digest)
          echo "PINNED=$name@$digest" >> "$GITHUB_ENV"

      - name: Compile the pipelines for that image
        run: |
          mkdir compiled
          for pipeline in training refresh; do
            docker run --rm --user "$(id -u)" --volume "$PWD/compiled:/out" "$PINNED" \
              ugl compile --image "$PINNED" --pipeline "$pipeline" --out "/out/$pipeline.yaml"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: pipelines
          path: compiled

      # A push with the workflow's own token starts no further workflow.
      - name: Pin the digest in the overlays
        run: |
          for overlay in infra/kubernetes/overlays/*; do
            (cd "$overlay" && kustomize edit set image "ugl=$PINNED")
          done
          if ! git diff --quiet; then
            git config user.name "github-actions[bot]"
            git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
            git commit --all --message "Pin the image built from ${GITHUB_SHA::12}"
            git pull --rebase
            git push
          fi
