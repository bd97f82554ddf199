"""Where kernels run: threads, blocks of rows and Dask."""
