# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
#
# Completion for steno. The options come from its --help; what is not completed here is a file.

_steno() {
  local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} listed='' choices=''
  local models='tiny base small medium large-v3 turbo parakeet'

  # Bash makes three words of --option=value.
  if [[ $word == = ]]; then
    word=
  elif [[ $option == = ]]; then
    option=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  if ((COMP_CWORD == 1)); then
    choices='transcribe serve fetch devices --help --version'
  elif [[ $word == -* ]]; then
    choices=$("${COMP_WORDS[0]}" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p')
  elif [[ ${COMP_WORDS[1]} == fetch ]]; then
    choices=$models
  else
    case $option in
      -m | --model) choices=$models ;;
      --backend) choices='auto cpu vulkan cuda' ;;
      --precision) choices='auto f32 f16 int8' ;;
      -f | --format) choices='text srt vtt json jsonl tsv' listed=${word%"${word##*,}"} ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$choices" -- "${word#"$listed"}")
}

complete -o default -F _steno steno
