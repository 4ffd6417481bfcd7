"""Virtual clusters: one job that becomes a head VM and compute VMs, on a network of their own."""
