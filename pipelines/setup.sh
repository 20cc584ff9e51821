# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
#
# Sourced by the scripts that set up a Debian or Ubuntu machine: the package lists, and functions
# that install what is missing and build the tree. Progress goes to standard error.

steno_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Meson asks dpkg-dev for the library folder in which Debian's GStreamer looks.
steno_build_packages=(
  dpkg-dev gcc libc6-dev meson ninja-build pkg-config
  libglib2.0-dev libjson-glib-dev libcurl4-openssl-dev libopenblas-dev libxxhash-dev
  libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev
  libicu-dev libavformat-dev libavcodec-dev libswresample-dev libmicrohttpd-dev libwslay-dev
  libvulkan-dev glslc
)

# Demuxers, decoders, microphones and the text overlay.
steno_media_packages=(
  gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-plugins-bad
  gstreamer1.0-libav gstreamer1.0-alsa gstreamer1.0-x gstreamer1.0-tools
)

steno_quickstart_packages=(
  "${steno_build_packages[@]}" "${steno_media_packages[@]}"
  ca-certificates fonts-dejavu-core pocketsphinx-testdata
)

steno_test_build_packages=("${steno_build_packages[@]}" g++ python3)

# shellcheck disable=SC2034 # read by the script that sources this one
steno_test_packages=(
  "${steno_test_build_packages[@]}" "${steno_quickstart_packages[@]}"
  espeak-ng ffmpeg haproxy locales pulseaudio pulseaudio-utils sox
  python3-gi python3-venv gir1.2-gstreamer-1.0
  chromium chromium-driver gstreamer1.0-plugins-ugly openssl systemd tmux
  mesa-vulkan-drivers vulkan-validationlayers
  gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user libsimde-dev
)

steno_as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    sudo "$@"
  fi
}

# steno_retry COMMAND...: for what needs the network. Tries three times.
steno_retry() {
  local pause_s
  for pause_s in 5 20; do
    "$@" && return
    echo "Trying again in $pause_s s: $*" >&2
    sleep $pause_s
  done
  "$@"
}

# steno_install_packages PACKAGE...: runs apt only for those that are missing.
steno_install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. There, these are needed: $*" >&2
    return
  fi

  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *ii* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  steno_as_root apt-get -q -o Acquire::Retries=3 update >&2 || echo "Going on with the package lists at hand." >&2
  steno_as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o Acquire::Retries=3 \
    -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >&2
}

# steno_configure FOLDER [MESON_OPTION...]: does nothing unless FOLDER is new or the options are.
steno_configure() {
  local folder=$1
  shift

  local record=$folder/setup-options
  if [[ ! -f $folder/build.ninja ]]; then
    meson setup "$@" "$folder" "$steno_root" >&2 || return
  elif [[ ! -f $record || $(<"$record") != "$*" ]]; then
    meson setup --reconfigure "$@" "$folder" "$steno_root" >&2 || return
  fi
  echo "$*" >"$record"
}

# steno_build_for_use FOLDER: a new folder leaves the tests out, and an old one keeps its options.
steno_build_for_use() {
  [[ -f $1/build.ninja ]] || steno_configure "$1" -Dtests=disabled || return
  ninja -C "$1" >&2
}
