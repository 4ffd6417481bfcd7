# A whole cluster as servers in a real OpenStack, with only a tenant's rights.
{}
