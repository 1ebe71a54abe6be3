"""The elementwise parts of networks, each written once for both targets. See `common.lanes`."""
