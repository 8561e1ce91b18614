target_sources(output PRIVATE folder.c journal.c journal_v1.c name.c)
