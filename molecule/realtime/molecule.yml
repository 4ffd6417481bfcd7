# Urgent jobs on a full cluster, under each policy.
{}
