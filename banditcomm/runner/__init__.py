"""Running a simulation's seeds: in blocks, on threads, Dask or a GPU, and into a folder."""
