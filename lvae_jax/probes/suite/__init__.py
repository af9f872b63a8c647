"""The probes that `lvae probe` runs over a sample of data. Each gives a `ProbeResult`."""
