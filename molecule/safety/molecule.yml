# What the defaults protect.
{}
