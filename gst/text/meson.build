gst_logic_sources += files('composer.c', 'han.c', 'record.c', 'replacements.c', 'replacer.c', 'timeline.c', 'words.c')

# Subtitle layout. A library that it needs goes into gst_logic_deps.
gst_logic_sources += files('cues.c', 'lines.c', 'phrases.c')
gst_logic_deps += [dependency('icu-i18n'), dependency('icu-uc')]
