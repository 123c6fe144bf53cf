"""From a workflow to a store, through Dask tasks. The only layer that knows Dask and Zarr."""
