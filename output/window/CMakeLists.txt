target_sources(output PRIVATE folder.c journal.c journal_v1.c journal_encoder.c name.c)
