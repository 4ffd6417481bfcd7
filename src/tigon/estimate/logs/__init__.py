"""Job logs, in every form that sacct, the Parallel Workloads Archive and spreadsheets write them."""
