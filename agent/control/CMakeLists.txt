add_folder(sampler_library)
