add_folder(ways_in)
