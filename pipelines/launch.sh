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

# The camera and the microphone, unless the environment has other pieces of a pipeline.
# shellcheck disable=SC2034 # read by the script that sources this one
{
  read -ra video_source <<<"${VIDEO_SOURCE:-autovideosrc}"
  read -ra audio_source <<<"${AUDIO_SOURCE:-autoaudiosrc}"
  # For a branch that waits for the text: longer than the latency, with no other limit.
  long_queue=(queue max-size-time=10000000000 max-size-bytes=0 max-size-buffers=0)
  # What every H.264 decoder takes: 4:2:0, which needs even sides.
  convert_video=(videoconvert ! videoscale
    ! 'video/x-raw,format=I420,width=[2,16384,2],height=[2,16384,2]')
  encode_audio=(audioconvert ! audioresample ! avenc_aac ! aacparse)
}

# need_x264: the one element of the recipes that the quickstart does not install.
need_x264() {
  gst-inspect-1.0 --exists x264enc || fail "x264enc is missing: install gstreamer1.0-plugins-ugly"
}

# Sets rate, makes convert_video end in it, and sets encode_video to give a key frame every 2 s.
# shellcheck disable=SC2034 # as above
set_up_live_video() {
  rate=${FRAME_RATE:-30000/1001}
  [[ $rate =~ ^((24|25|30|50|60)(/1)?|(24|30|60)000/1001)$ ]] ||
    fail "FRAME_RATE must be 24, 25, 30, 50, 60, 24000/1001, 30000/1001 or 60000/1001"
  [[ $rate == */* ]] || rate+=/1
  need_x264
  convert_video+=(! videorate skip-to-first=true ! "video/x-raw,framerate=$rate")
  encode_video=(x264enc tune=zerolatency speed-preset=veryfast option-string=scenecut=0
    "key-int-max=$((2 * ${rate%/*} / ${rate#*/}))")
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
# spares it the quoting of odd names. OUTPUT is replaced only on success, after the function that
# finish_output names, if any, has seen the new file.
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
  "${finish_output:-:}" "$partial"
  mv -T -- "$partial" "$output"
  draw_bar 100 $'\n'
}
