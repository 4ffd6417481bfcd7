# A cluster is kept running through failures and upgrades, under a stream of jobs.
{}
