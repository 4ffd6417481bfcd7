# A controller with a kernel and one small disk of its own, which also serves the homes.
{}
