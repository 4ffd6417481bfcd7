# Bought nodes on moto's AWS, a budget, and pilots of a real HTCondor pool.
{}
