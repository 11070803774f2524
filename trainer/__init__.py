"""Training: from labelled files to live bundles."""
