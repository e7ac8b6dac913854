"""Jobs on files: batches here or on a cluster, resuming, targets, averages, info and export."""
