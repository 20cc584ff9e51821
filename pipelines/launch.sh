# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
#
# Sourced by the pipeline scripts: runs gst-launch-1.0 with its chatter left out, but not its
# warnings, which -q would hide too.

set -euo pipefail

built_plugins=${STENO_BUILD_DIR:-$(dirname "${BASH_SOURCE[0]}")/../build}/gst
export GST_PLUGIN_PATH=${GST_PLUGIN_PATH:+$GST_PLUGIN_PATH:}$built_plugins
# The messages are matched in English.
export LC_ALL=C.UTF-8 LANGUAGE=

usage() {
  echo "Usage: $0 $1 [PROPERTY=VALUE...]" >&2
  exit 2
}

fail() {
  echo "$0: $1" >&2
  exit 1
}

draw_bar() {
  local bar
  printf -v bar '%*s' $(($1 / 4)) ''
  printf '[%-25s] %3d%%%s' "${bar// /#}" "$1" "$2" >&2
}

# Reads gst-launch's output, and draws progressreport's lines as a bar.
report() {
  local line end=$'\n'
  [[ -t 2 ]] && end=$'\r'
  while IFS= read -r line; do
    if [[ $line =~ ^progress.*\(\ *([0-9]{1,2})\.[0-9]\ %\) ]]; then
      draw_bar "${BASH_REMATCH[1]}" "$end"
    elif [[ $line == WARNING:* || $line == Progress:* ]]; then
      echo "$line" >&2
    elif [[ $line == 'New clock:'* && -n ${ready_text-} ]]; then
      echo "$ready_text" >&2
    fi
  done
}

# launch_live READY_TEXT PIPELINE...: replaces the shell. Descriptor 3 is standard output. Ctrl-C
# ends the stream, so the last word comes out.
launch_live() {
  ready_text=$1
  shift
  exec gst-launch-1.0 -e --no-position --no-fault "$@" 3>&1 > >(trap '' INT && report)
}

# A decodebin that leaves the picture alone.
decode_audio=(decodebin caps=audio/x-raw expose-all-streams=false async-handling=true)

# has_track FILE PIPELINE...: whether a first buffer gets through. Without this check, a missing
# track gives a misleading error, or leaves a muxer waiting for ever.
has_track() {
  timeout --foreground 60 gst-launch-1.0 --no-fault filesrc location=/dev/fd/3 ! "${@:2}" \
    ! fakesink num-buffers=1 3<"$1" &>/dev/null
}

check_files() {
  [[ -f $1 && -r $1 ]] || fail "cannot read $1"
  [[ ! $1 -ef $2 ]] || fail "$1 is both the input and the output"
  has_track "$1" "${decode_audio[@]}" || fail "$1 has no audio track that GStreamer can decode"
}

# launch_file INPUT OUTPUT PIPELINE...: the pipeline reads /dev/fd/3 and writes /dev/fd/4, which
# spares it the quoting of odd names. OUTPUT is replaced only on success.
launch_file() {
  local input=$1 output=$2 messages
  shift 2
  partial=$(dirname -- "$output")/steno-$$.part
  trap 'kill "${launcher-}" 2>/dev/null || :; rm -f -- "$partial"' EXIT
  trap 'exit 130' INT
  : >"$partial"
  exec {messages}< <(exec gst-launch-1.0 --no-position --no-fault "$@" 3<"$input" 4>"$partial")
  launcher=$!
  report <&"$messages"
  wait "$launcher" || fail "could not transcribe $input"
  unset launcher
  mv -T -- "$partial" "$output"
  draw_bar 100 $'\n'
}
