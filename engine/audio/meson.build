engine_sources += files(
  'frames.c',
  'gate.c',
  'level.c',
  'mel.c',
  'pause.c',
  'pitch.c',
  'speech.c',
)
