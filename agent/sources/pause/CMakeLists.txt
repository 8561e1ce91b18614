add_folder(agent)
