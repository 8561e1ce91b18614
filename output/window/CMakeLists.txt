target_sources(output PRIVATE folder.c journal_decoder.c journal_encoder.c name.c)
