"""From a fitted model to a live bundle: packaging, the gate, and the `bundles` commands."""
