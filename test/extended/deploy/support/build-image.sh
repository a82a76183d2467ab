#!/usr/bin/env bash
# Builds the Dockerfile with buildah, into FOLDER/image and FOLDER/image.json.
# No image is pulled. The base is made here: the same major version of Node, and a few of Debian's programs.
set -euo pipefail

folder=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah() { command buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }

base=$(sed -n 's/^FROM \(node:[^ ]*\)$/\1/p' Dockerfile)
major=${base#node:}
micromamba create -q -y -p "$work/node" --override-channels -c conda-forge "nodejs=${major%%-*}"

container=$(buildah from scratch)
root=$(buildah mount "$container")
mkdir -p "$root"/usr/{bin,lib,lib64,local} "$root"/{etc,tmp,root}
ln -s usr/bin usr/lib usr/lib64 "$root"
echo root:x:0:0::/root:/bin/sh >"$root/etc/passwd"
cp -a "$work"/node/{bin,lib} "$root/usr/local"
programs=(/usr/bin/{sh,env,ln,sleep,base64,grep,getent})
cp -L "${programs[@]}" "$root/usr/bin"
ldd "${programs[@]}" "$work/node/bin/node" | grep -oP '\s\K/(usr/)?lib\S+' | sort -u |
  while read -r library; do install -D "$library" "$root$library"; done
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
buildah commit --quiet --rm "$container" "$base" >/dev/null

# npm gets this machine's cache, registry and certificates, none of which stays in the image.
cat >"$work/npmrc" <<EOF
registry=$(npm config get registry)
cafile=/run/ca.crt
cache=/run/npm
prefer-offline=true
fetch-retries=0
update-notifier=false
EOF
buildah build --quiet --pull-never --isolation chroot --tag fenceline \
  --volume "$work/npmrc:/root/.npmrc:ro" --volume /etc/ssl/certs/ca-certificates.crt:/run/ca.crt:ro \
  --volume "$(npm config get cache):/run/npm" . >/dev/null
buildah inspect --type image fenceline >"$folder/image.json"
mv "$(buildah mount "$(buildah from --pull-never fenceline)")" "$folder/image"
