# A running cluster is changed in every way, under a stream of jobs.
{}
