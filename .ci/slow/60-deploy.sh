#!/usr/bin/env bash
# The dashboard, alerts, manifests, image and compose file. Needs root, for namespaces.
# Arguments go to vitest.
set -euo pipefail

.ci/apt-install prometheus buildah iproute2 curl openssl python3-venv

DEPLOY_TOOLS=$(mktemp -d)
export DEPLOY_TOOLS
trap 'wait; rm -rf "$DEPLOY_TOOLS"' EXIT

micromamba create -q -y -p "$DEPLOY_TOOLS/conda" --override-channels -c conda-forge \
  kubernetes-client kubernetes-server etcd docker-compose redis-server=7.4
bash test/extended/deploy/support/build-image.sh "$DEPLOY_TOOLS" &
image_build=$!
python3 -m venv "$DEPLOY_TOOLS/python"
"$DEPLOY_TOOLS/python/bin/pip" install -q --disable-pip-version-check \
  kubernetes-validate cloudcoil-models-prometheus-operator 'pydantic>=2.12'
wait "$image_build"

npx vitest run --project extended --testTimeout 120000 test/extended/deploy "$@"
